# SPDX-License-Identifier: MIT
# Reports each #include, in the files given, that reaches into a layer above the file's own.

BEGIN {
	# A folder of lib/ may include itself and those of a lower rank.
	rank["util"] = 1
	rank["boot"] = rank["device"] = rank["mem"] = 2
	rank["host"] = 3
	rank["transport"] = 4
	rank["core"] = 5
	rank["coll"] = 6

	# The library's clients use its public header. The tools also share its parsers, settings
	# and status page, and the launcher serves the protocol that lib/boot speaks.
	client["examples"] = client["include"] = client["kmod"] = client["provider"] = client["python"] = " "
	client["tools"] = " util boot "
}

FNR == 1 {
	split(FILENAME, path, "/")
	layer = path[1] == "lib" ? path[2] : path[1]
	if (path[1] == "lib" && !(layer in rank) && !(layer in client))
		complain("lib/" layer " has no place in scripts/layers.awk")
}

/^[ \t]*#[ \t]*include[ \t]*["<]/ {
	header = $0
	sub(/^[^"<]*["<](\.\.\/)*(lib\/)?/, "", header)
	target = substr(header, 1, index(header, "/") - 1)
	if (!(target in rank) || target == layer)
		next
	if (layer in rank ? rank[target] >= rank[layer] : layer in client && !index(client[layer], " " target " "))
		complain(layer " may not include lib/" target)
}

function complain(message) {
	printf "%s:%d: error: %s\n", FILENAME, FNR, message
	failed = 1
}

END {
	exit failed
}
