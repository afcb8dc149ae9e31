#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Two hosts' vaults behind debuginfod, started as the unit starts it, a third that federates them, and real
# clients. All of it runs on the loopback of a network namespace, since debuginfod listens on every address.
set -euo pipefail

if [[ ${1:-} != inside ]]; then
	((EUID == 0)) || { echo "Skipped: only root's files are published" && exit 77; }
	unshare --net true || { echo "Skipped: there are no network namespaces" && exit 77; }
	exec unshare --net bash "$0" inside
fi
ip link set lo up

unit=$(realpath "$(dirname "$0")/../../units/debuginfod/buildid-statd-debuginfod-server.service")
work=$(mktemp -d -p /var/tmp)
servers=()
trap '((${#servers[@]} == 0)) || { disown -a; kill -9 "${servers[@]}"; }; rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
export DEBUGINFOD_URLS=''

fail() {
	echo "$*"
	exit 1
}

# program NAME: its function and its ID tell it from the others.
program() {
	echo "int in_$1(int count) { return count; } int main(void) { return in_$1(0); }" | cc -g -xc - -o "$1"
	chmod 755 "$1"
	readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# serve PORT DIRECTORY
serve() {
	local command
	read -ra command < <(sed -n "s|^ExecStart=||; T; s|8002|$1|; s|/run/.*|$2|; p" "$unit")
	"${command[@]}" >"$1.log" 2>&1 &
	servers+=($!)
}

# fetch PORT ID: prints the path of the file. A new cache each time keeps a miss from being remembered.
fetch() {
	DEBUGINFOD_CACHE_PATH=$(mktemp -d -p "$work") DEBUGINFOD_URLS=http://127.0.0.1:$1 \
		debuginfod-find executable "$2" 2>/dev/null
}

# serves PORT ID FILE
serves() {
	local path deadline=$((SECONDS + 120))
	until path=$(fetch "$1" "$2"); do
		((SECONDS < deadline)) || fail "port $1 does not serve $3"
		sleep 0.1
	done
	cmp "$path" "$3"
}

mkdir host-a host-b closed kept
one=$(program one) two=$(program two) secret=$(program secret) hidden=$(program hidden)
listed=$(program listed) shared=$(program shared) users=$(program users)
chmod 711 secret
mv hidden closed/
chmod 700 closed
chmod 777 shared
chown 1000 users
# An ACL that shuts one user out of a file with mode 755.
python3 -c 'import os, struct
entries = (1, 7, -1), (2, 0, 1000), (4, 5, -1), (16, 5, -1), (32, 5, -1)
os.setxattr("listed", "system.posix_acl_access", b"\2\0\0\0" + b"".join(struct.pack("<HHi", *e) for e in entries))'
echo 'int main(void) { return 0; }' | cc -g -xc - -o forged "-Wl,--build-id=0x$one"
chown 1000 forged

"$VAULT_FILL" host-a "$WORKER" forged one secret closed/hidden listed shared users
"$VAULT_FILL" host-b "$WORKER" two
[[ $(ls host-a/vault/public) == "$(b2sum -l 256 one | cut -d' ' -f1)" ]] || fail "more than root's readable file is public"
strip -o stripped two
mv one two kept/

serve 8101 host-a/vault/public
serve 8102 host-b/vault/public
serves 8101 "$one" kept/one
serves 8102 "$two" kept/two

DEBUGINFOD_URLS='http://127.0.0.1:8101 http://127.0.0.1:8102' DEBUGINFOD_CACHE_PATH=$work/federated \
	debuginfod --port=8100 --database=:memory: >8100.log 2>&1 &
servers+=($!)
serves 8100 "$one" kept/one
serves 8100 "$two" kept/two
for id in "$secret" "$hidden" "$listed" "$shared" "$users"; do
	! fetch 8100 "$id" || fail "a file that is not public is served"
done

ask_gdb() {
	DEBUGINFOD_CACHE_PATH=$work/gdb gdb -nx -batch -iex 'set debuginfod enabled on' -ex 'whatis in_two' stripped 2>&1 || true
}
[[ $(ask_gdb) != *'type = int (int)'* ]] || fail "gdb knows the function without the vault"
[[ $(DEBUGINFOD_URLS=http://127.0.0.1:8100 ask_gdb) == *'type = int (int)'* ]] || fail "gdb gets no symbols"
