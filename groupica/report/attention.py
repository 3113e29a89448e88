def attention(r): return r.record["notes"]
