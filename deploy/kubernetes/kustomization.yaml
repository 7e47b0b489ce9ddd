apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sparsewire
resources:
  - daemonset.yaml
  - service.yaml
images:
  # Set newName to where you pushed the image, or import it on each node under this name.
  - name: sparsewire
    newName: sparsewire
    newTag: riscv64
