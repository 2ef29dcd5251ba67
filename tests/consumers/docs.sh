#!/usr/bin/env bash
# Compiles each block of C in the README and the docs against the installed library. A block with a
# main is run, and its output compared with the block of text that comes next, if there is one.
# Then checks the links between the documents, and the manual.
source "$(dirname "$0")/common.sh"

documents=("$checkout/README.md" "$checkout"/docs/*.md)
install_checkout CC=cc

awk '
    FNR == 1 { language = "" }
    /^```/ && inside { inside = 0; close(file); next }
    /^```/ {
        inside = 1
        file = ""
        if ($0 == "```c") {
            stem = FILENAME "-" FNR
            sub(/.*\//, "", stem)
            file = stem ".c"
            printf "#line %d \"%s\"\n", FNR + 1, FILENAME >file
        } else if ($0 == "```text" && language == "```c") {
            file = stem ".expected"
        }
        language = $0
        next
    }
    inside && file != "" { print >file }
' "${documents[@]}"

for block in *.c; do
    name=${block%.c}
    if grep -q '^int main(' "$block"; then
        with_tpool shared cc "${strict[@]}" "$block" -o program
        run ./program
        [[ ! -e $name.expected ]] || diff "$name.expected" log || fail "$name prints something else"
        passed "$name runs"
    else
        with_tpool shared cc "${strict[@]}" -Wno-unused -include tpool.h -c "$block"
        passed "$name compiles"
    fi
done

for document in "${documents[@]}"; do
    while read -r target; do
        [[ -e $(dirname "$document")/$target ]] || fail "$document links to a missing $target"
    done < <(grep -oP '\]\(\K(?!https?:)[^)#]+' "$document")
done
passed "links lead to files"

manual=prefix/share/man
mandoc -Tlint -Wstyle "$manual"/man*/*
for call in $(declarations | last_word | grep -v '_sized$'); do
    grep -qF "$call(" "$manual/man3/$call.3" || fail "no page declares $call"
    grep -qF "$call (3)" "$manual/man7/tpool.7" || fail "tpool(7) does not list $call"
done
while read -r ending; do
    grep -qxF "$ending" "$manual"/man3/* || fail "no page shows a whole type ending in $ending"
done < <(grep '^} tpool_' "$checkout/include/tpool.h")
passed "every call and type has a manual page, and mandoc accepts them"
