# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# The parts of tools/test that try the image and the DaemonSet. $work is theirs to fill.
: "${work=}"

KUBERNETES_VERSION=1.34.3

# Builds the image, and puts into build/pod/ the manifest as JSON and the files of another pod to profile.
prepare_pod() {
	local dir=$TOP/build/pod helpers=$TOP/build/tests/helpers
	need_packages yq
	"$TOP/tools/image" >/dev/null
	rm -rf "$dir"
	install -D -t "$dir/app" "$helpers/subject"
	"$helpers/subject" stamp "$helpers/payload.so" "$dir/app/lib.so"
	chmod 755 "$dir/app/lib.so"
	"$helpers/subject" hide "$dir/app/lib.so"
	yq . "$TOP/deploy/daemonset.yaml" >"$dir/daemonset.json"
}

make_kubernetes() {
	command -v micromamba >/dev/null || die "this test needs micromamba, since Debian has no kubelet"
	log "Fetching Kubernetes $KUBERNETES_VERSION and containerd"
	quietly micromamba create -y -p "$1/conda" --override-channels -c conda-forge \
		kubernetes-{node,client}="$KUBERNETES_VERSION"
	suite_fetch trixie "$1/debian" containerd runc
	install -D -t "$1/bin" "$1"/conda/bin/kubelet "$1"/debian/usr/bin/{containerd,containerd-shim-runc-v2,ctr} \
		"$(find "$1/debian" -type f -name runc -perm -u+x)"
	cp "$1/conda/bin/kubectl" "$1"
	rm -r "$1"/{conda,debian}
}

# make_test_image NAME DIR [COMMAND...]: the image localhost/NAME:1, with the files in DIR.
make_test_image() {
	local layout=$work/$1-layout word entrypoint=()
	local image=$layout:localhost/$1:1
	for word in "${@:3}"; do
		entrypoint+=(--config.entrypoint "$word")
	done
	umoci init --layout "$layout"
	umoci new --image "$image"
	tar -cf "$work/layer.tar" -C "$2" --owner=0 --group=0 .
	umoci raw add-layer --image "$image" "$work/layer.tar"
	umoci config --image "$image" "${entrypoint[@]}"
	tar -cf "$work/share/$1.tar" -C "$layout" .
}

test_kubernetes() {
	local tools busybox
	tools=$(get "kubernetes-$KUBERNETES_VERSION" make_kubernetes)
	busybox=$(get_busybox)
	prepare_pod
	mkdir "$work"/{share,app}
	cp -r "$tools/bin" "$work/share"
	"$tools/kubectl" kustomize "$TOP/deploy" | yq 'select(.kind == "DaemonSet")' >"$work/share/daemonset.json"

	make_test_image pause "$busybox" /bin/busybox sleep inf
	cp -r "$TOP/build/pod/app" "$work/app"
	ldd "$work/app/app/subject" | grep -o '/[^ ]*' | xargs cp -L --parents -t "$work/app"
	make_test_image app "$work/app"

	test_in_guest kubernetes --no-install --share "$work/share" -- \
		tools/vm/guest/run-tests /mnt/src/tests/system/pod/kubelet.test
}
