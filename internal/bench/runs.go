package main

// runs is the table of everything that can be measured, in the order in which it is listed.
func runs() []run {
	return []run{
		// One line a run: {"name", "what it shows", function},
	}
}
