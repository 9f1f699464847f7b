// Command build-cluster builds the embedded cluster's programs ahead of their use, and shows its progress.
package main

import (
	"fmt"
	"os"

	"headroom.internal/headroom/test/cluster/programs"
)

func main() {
	if err := build(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func build() error {
	// Nobody should learn this at the end of a long build.
	if err := programs.CheckSandbox(); err != nil {
		return err
	}
	fmt.Println("Building Kubernetes and Headroom from source. The first time takes about 20 minutes on 2 cores; later, seconds.")
	for _, p := range []programs.Program{
		programs.APIServer, programs.Kubelet, programs.Scheduler, programs.Agent, programs.Guard, programs.Plugin,
	} {
		if _, err := p.Path(); err != nil {
			return err
		}
	}
	return nil
}
