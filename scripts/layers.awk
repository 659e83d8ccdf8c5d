# SPDX-License-Identifier: MIT
# Reports each #include, in the files given, that reaches a layer above the file's own or beside it.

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

	# The folders of lib/transport that others may include. Core calls shm inline.
	open_to["net"] = " tcp verbs ofi "
	open_to["carrier"] = " ofi ucx "
	open_to["shm"] = " core "
}

FNR == 1 {
	split(FILENAME, path, "/")
	layer = path[1] == "lib" ? path[2] : path[1]
	part = layer == "transport" ? path[3] : layer
	if (path[1] == "lib" && !(layer in rank) && !(layer in client))
		complain("lib/" layer " has no place in scripts/layers.awk")
}

/^[ \t]*#[ \t]*include[ \t]*["<]/ && (layer in rank || layer in client) {
	header = $0
	sub(/^[^"<]*["<](\.\.\/)*(lib\/)?/, "", header)
	depth = split(header, folders, "/") - 1
	if (depth && folders[1] != layer && !may_include(folders[1]))
		complain(layer " may not include " folders[1])
	else if (depth > 1 && folders[1] == "transport" && folders[2] != part &&
		 !index(open_to[folders[2]], " " part " "))
		complain(part " may not include transport/" folders[2])
}

function may_include(folder) {
	if (!(folder in rank))
		return !(folder in client)
	return layer in rank ? rank[folder] < rank[layer] : index(client[layer], " " folder " ")
}

function complain(message) {
	printf "%s:%d: error: %s\n", FILENAME, FNR, message
	failed = 1
}

END {
	exit failed
}
