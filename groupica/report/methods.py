def describe_cleaning(r): return ""
