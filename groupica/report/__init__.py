def write_report(r): pass
