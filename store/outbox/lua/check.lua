-- ARGV: max writes, max bytes. Returns the refusal that the smallest write would get, or ''.
return refusal(1, ARGV[1], ARGV[2]) or ''
