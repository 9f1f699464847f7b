//go:build !linux

package e2e

import "errors"

func inEmbeddedCluster(func(kubeconfig string) error) error {
	return errors.New("the embedded cluster needs Linux: name a cluster with make e2e KUBECONFIG=FILE")
}
