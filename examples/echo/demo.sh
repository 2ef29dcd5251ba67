#!/bin/sh
# Sends six messages at once to a server that has room for five. Usage: demo.sh BUILD_DIRECTORY
set -eu
build=$1

scratch=$(mktemp -d)
server=
trap 'rm -r "$scratch"; [ -z "$server" ] || kill "$server"' EXIT
trap 'exit 1' HUP INT TERM
mkfifo "$scratch/output"

echo 'The server has 4 threads and a queue of 1, and works for 2 seconds on each message.'
"$build/echo-server" --port 0 >"$scratch/output" &
server=$!
exec <"$scratch/output"
read -r listening
echo "$listening"

printf '\nThe client sends 6 messages at once.\n'
"$build/echo-client" --port "${listening##*:}"

printf '\nOn SIGTERM the server prints the counters of its pool.\n'
kill "$server"
stopping=$server
server=
cat
wait "$stopping"
