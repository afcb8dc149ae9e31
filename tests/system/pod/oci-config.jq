# SPDX-License-Identifier: GPL-2.0-only
# Does what a kubelet and its runtime do with one container of a pod: turns it into an OCI config.json.
# The input is the pod's spec. A setting that this file does not know is an error, so the manifest cannot
# come to rely on a right that the test leaves out.
#
# $name: the container; $image: the image's config; $root, $cgroup: their paths; $network: the path of
# the pod's network namespace, or "" to make it.

def only($known): (keys - $known) as $others | if $others == [] then . else error("unknown setting: \($others)") end;
def bytes: capture("^(?<n>[0-9]+)Mi$").n | tonumber * 1048576;

only(["automountServiceAccountToken", "containers", "enableServiceLinks", "hostPID", "nodeSelector",
      "securityContext", "tolerations", "volumes"]) as $pod
| .containers[] | select(.name == $name)
| only(["args", "command", "image", "livenessProbe", "name", "ports", "readinessProbe", "resources",
        "securityContext", "startupProbe", "volumeMounts"])
# The seccomp and AppArmor profiles are part of containerd. The test under a kubelet has them.
| (($pod.securityContext // {}) + .securityContext
   | only(["allowPrivilegeEscalation", "appArmorProfile", "capabilities", "readOnlyRootFilesystem",
           "runAsGroup", "runAsNonRoot", "runAsUser", "seccompProfile"])) as $rights
| ($rights.capabilities | if .drop == ["ALL"] then .add // [] | map("CAP_" + .) else error("must drop ALL") end) as $capabilities
| {
    ociVersion: "1.0.2",
    hostname: "pod",
    root: {path: $root, readonly: ($rights.readOnlyRootFilesystem == true)},
    process: {
      cwd: "/",
      args: (if .command then .command + (.args // []) else $image.Entrypoint + (.args // $image.Cmd) end),
      env: $image.Env,
      user: {uid: $rights.runAsUser, gid: $rights.runAsGroup},
      noNewPrivileges: ($rights.allowPrivilegeEscalation == false),
      capabilities: {bounding: $capabilities, effective: $capabilities, permitted: $capabilities}
    },
    mounts: ([
      {destination: "/proc", type: "proc", source: "proc", options: ["nosuid", "noexec", "nodev"]},
      {destination: "/dev", type: "tmpfs", source: "tmpfs", options: ["nosuid", "mode=755"]},
      {destination: "/sys", type: "sysfs", source: "sysfs", options: ["nosuid", "noexec", "nodev", "ro"]}
    ] + [
      .volumeMounts[]? as $mount | $pod.volumes[] | select(.name == $mount.name)
      | {destination: $mount.mountPath, type: "bind", source: .hostPath.path,
         options: ["rbind", "rprivate", if $mount.readOnly then "ro" else "rw" end]}
    ]),
    linux: {
      cgroupsPath: $cgroup,
      resources: {memory: {limit: (.resources.limits.memory | bytes)}},
      namespaces: ([{type: ("mount", "uts", "ipc", "cgroup")}]
        + [{type: "network"} + if $network == "" then {} else {path: $network} end]
        + if $pod.hostPID then [] else [{type: "pid"}] end),
      maskedPaths: ["/proc/kcore", "/proc/keys", "/proc/timer_list", "/sys/firmware"],
      readonlyPaths: ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys"]
    }
  }
