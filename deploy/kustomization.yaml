# SPDX-License-Identifier: GPL-2.0-only
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: buildid-statd
resources:
  - namespace.yaml
  - daemonset.yaml
# To pull from a registry, push the image there and fill this in.
# images:
#   - name: localhost/buildid-statd
#     newName: registry.example.com/buildid-statd
