// Package version names the build.
package version

import "fmt"

// Kubernetes is the release whose scheduler Headroom embeds and whose kubelet it models.
const Kubernetes = "v1.37.2"

// OldestMinor and Minor are the oldest supported release of Kubernetes, and the one above.
// Before OldestMinor, the API that the stock plugins watch for devices does not exist.
const OldestMinor, Minor = 34, 37

// Headroom is stamped by the linker. It must never go into k8s.io/component-base/version,
// which upstream takes for the Kubernetes version.
var Headroom = "dev"

// String is what a program prints for --version.
func String(program string) string {
	return fmt.Sprintf("%s %s (Kubernetes %s)", program, Headroom, Kubernetes)
}
