# SPDX-License-Identifier: MIT
# What compiled programs rely on: the library's symbols and types, and the header's constants.

# The values of kcomm.h's macros and enumerators, most of which leave no trace in the library.
print_constants() {
	local program=$top/build/abi/constants

	{
		printf '#include <kcomm.h>\n#include <stdio.h>\nint main(void) {\n'
		cc -E -dD "$top/include/kcomm.h" | grep -oE '\bKCOMM_[A-Z0-9_]+' | LC_ALL=C sort -u |
			sed '/^KCOMM_H$/d; s/.*/printf("& %lld\\n", (long long)(&));/'
		echo '}'
	} | cc -I"$top/include" -x c - -o "$program"
	"$program"
}

# In build/abi, under the names that the baseline has in lib.
describe_abi() {
	need abi
	quietly build default libkcomm.la
	mkdir -p "$top/build/abi"
	print_constants >"$top/build/abi/libkcomm.constants"
	abidw --headers-dir "$top/include" --drop-private-types --drop-undefined-syms \
		--exported-interfaces-only --no-architecture --no-comp-dir-path --no-corpus-path \
		--no-elf-needed --no-parameter-names --no-show-locs --short-locs --type-id-style hash \
		--out-file "$top/build/abi/libkcomm.abi" "$top/build/default/.libs/libkcomm.so"
}

# Prints the differences. An addition is one too, since the baseline guards only what it holds.
abi_is_the_baseline() {
	local same=true

	abidiff --harmless "$top"/{lib,build/abi}/libkcomm.abi || same=false
	diff -U0 "$top"/{lib,build/abi}/libkcomm.constants || same=false
	$same
}
