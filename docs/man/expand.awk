# SPDX-License-Identifier: MIT
# Fills a manual page in from the sources: awk -f expand.awk kcomm.h settings.c PAGE.scd
# To scdoc these lines are comments.
#
#   ; synopsis          the prototypes of the functions that the page's NAME lists
#   ; declare NAME...   those types, where a struct, union or enum goes by its tag
#   ; settings          every setting

FNR == 1 {
	part++
}

part == 1 {
	read_header($0)
	next
}

part == 2 {
	read_settings($0)
	next
}

/^# / {
	naming = $2 == "NAME"
}

naming && !/^# / {
	names = names " " $0
}

/^; synopsis$/ {
	sub(/ - .*/, "", names)
	print "```\n#include <kcomm.h>\n"
	print_declarations(names)
	print "```\n\nBuild with *pkg-config --cflags --libs kcomm*."
	next
}

/^; declare / {
	print "```"
	print_declarations(substr($0, 11))
	print "```"
	next
}

/^; settings$/ {
	print_settings()
	next
}

{
	print
}

# Gathers each top-level declaration, without its comments and with a line for each member.
function read_header(line,    key) {
	sub(/ *\/\*.*/, "", line)
	if (line !~ /^[\t ]*[A-Za-z}]/ || (!pending && line !~ /^[a-z].*kcomm_/))
		return
	if (pending ~ /\([^)]*$/)
		sub(/^[\t ]+/, " ", line)
	else if (pending)
		line = "\n" line
	pending = pending line
	if (pending ~ /\{/ ? pending !~ /\};$/ : pending !~ /;$/)
		return
	match(pending, /kcomm_[a-z_]+(\(| \{)/)
	key = substr(pending, RSTART, RLENGTH)
	sub(/[ ({]+$/, "", key)
	declared[key (pending ~ /\{/ ? " type" : "")] = pending
	pending = ""
}

# Breaks a line after its commas, to fit a terminal.
function print_wrapped(text,    pieces, count, line, i) {
	sub(/^\t/, "    ", text)
	count = split(text, pieces, /, /)
	line = pieces[1]
	for (i = 2; i <= count; i++) {
		if (length(line pieces[i]) < 65) {
			line = line ", " pieces[i]
		} else {
			print line ","
			line = "        " pieces[i]
		}
	}
	print line
}

function print_declarations(list,    keys, count, i, text, lines, line_count, j) {
	gsub(/,/, "", list)
	count = split(list, keys, " ")
	for (i = 1; i <= count; i++) {
		text = declared[keys[i] (/^; declare/ && (keys[i] " type") in declared ? " type" : "")]
		if (!text) {
			print FILENAME ": kcomm.h does not declare " keys[i] >"/dev/stderr"
			exit 1
		}
		if (i > 1 && /^; declare/)
			print ""
		line_count = split(text, lines, "\n")
		for (j = 1; j <= line_count; j++)
			print_wrapped(lines[j])
	}
}

# An entry's first four strings are its name, its default, what it accepts, and its help.
function read_settings(line) {
	if (line ~ /^\t\{ "KCOMM_/) {
		setting_count++
		strings = 0
	}
	while (setting_count && strings < 4 && match(line, /"[^"]*"/)) {
		setting[setting_count, ++strings] = substr(line, RSTART + 1, RLENGTH - 2)
		gsub(/[*_]/, "\\\\&", setting[setting_count, strings])
		line = substr(line, RSTART + RLENGTH)
	}
}

function print_settings(    i) {
	for (i = 1; i <= setting_count; i++)
		printf "%s*%s*: %s\n\tTakes %s. The default is *%s*.\n", (i > 1 ? "\n" : ""),
			setting[i, 1], setting[i, 4], setting[i, 3], setting[i, 2]
}
