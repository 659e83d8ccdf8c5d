# SPDX-License-Identifier: MIT
# Writes the programs of some Markdown pages into the current folder. A program is a fenced block
# whose first line is a comment that holds only its file's name. The next `console` block is its
# session: the commands go to FILE.commands, and what they print to FILE.expected.

FNR == 1 {
	program = ""
}

/^```/ {
	language = inside ? "" : substr($0, 4)
	if (inside && session)
		program = ""
	inside = !inside
	session = language == "console" && program
	first = FNR + 1
	file = ""
	next
}

inside && FNR == first && /^(\/\* [a-z_]+\.[ch] \*\/|# [a-z_]+\.py)$/ {
	file = program = $2
}

file {
	print >file
}

session && /^\$ / {
	print substr($0, 3) >(program ".commands")
	printf "" >(program ".expected")
	next
}

session {
	print >(program ".expected")
}
