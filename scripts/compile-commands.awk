# SPDX-License-Identifier: MIT
# Turns a dry run of make, in the folder `dir`, into compile_commands.json: one entry a source.

function json(text) {
	gsub(/\\/, "&&", text)
	gsub(/"/, "\\\"", text)
	return "\"" text "\""
}

BEGIN {
	printf "["
}

/COMPILER .* -c -o / {
	# Automake looks for each source in the build folder first.
	sub(/`test -f [^`]*`/, "../../")
	sub(/ +&&\\$/, "")
	sub(/.*COMPILER/, "cc")
	file = $NF
	sub(/ -MT .* -c -o .*| -c -o .*/, " -c " file)
	if (!seen[file]++)
		printf "%s\n{ \"directory\": %s, \"file\": %s,\n  \"command\": %s }",
		       entries++ ? "," : "", json(dir), json(file), json($0)
}

END {
	print "\n]"
	exit !entries
}
