package conformance

// expectedFailures are the tests that Forecache does not pass. docs/conformance.md gives the reason for each.
func expectedFailures() []string {
	return []string{
		// Required.
		"age-parse-nonnumeric", "age-parse-negative", "age-parse-float",
		"age-parse-parameter", "age-parse-numeric-parameter",
		"age-parse-prefix-twoline", "age-parse-dup-0", "age-parse-dup-0-twoline", "age-parse-dup-old",
		"stale-close-must-revalidate", "stale-close-proxy-revalidate", "stale-close-no-cache", "stale-close-s-maxage=2",
		"headers-store-Set-Cookie", "304-etag-update-response-Set-Cookie",
		"headers-store-Transfer-Encoding",

		// Optimal.
		"heuristic-200-cached", "heuristic-203-cached", "heuristic-204-cached", "heuristic-404-cached",
		"heuristic-405-cached", "heuristic-410-cached", "heuristic-414-cached", "heuristic-501-cached",
		"heuristic-599-cached",
		"partial-store-partial-reuse-partial", "partial-store-partial-reuse-partial-byterange",
		"partial-store-partial-reuse-partial-absent", "partial-store-partial-reuse-partial-suffix",
		"partial-store-partial-complete",
		"method-POST", "vary-normalise-lang-select", "conditional-lm-fresh-no-lm",
		"other-authorization-must-revalidate", "other-set-cookie", "other-cookie",
	}
}
