// Package programs builds what the embedded cluster runs, from the project's Go modules.
//
// It imports only the standard library, so that a cold build can show progress from its first second.
package programs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A Program is the name of an executable file.
type Program string

// The upstream programs, and our wrapper of the kubelet.
const (
	Etcd              Program = "server" // Go names it for its module, go.etcd.io/etcd/server
	APIServer         Program = "kube-apiserver"
	ControllerManager Program = "kube-controller-manager"
	StockScheduler    Program = "kube-scheduler"
	Kubectl           Program = "kubectl"
	Kubelet           Program = "simnode"
)

// Headroom's programs.
const (
	Scheduler Program = "headroom-scheduler"
	Agent     Program = "headroom-agent"
	Guard     Program = "headroom-guard"
	Plugin    Program = "kubectl-headroom"
)

// Demo plays the demo's scenes, and runs the playground.
const Demo Program = "demo"

// Ours lists Headroom's programs.
var Ours = []Program{Scheduler, Agent, Guard, Plugin}

// controlPlane lists what nearly every cluster starts.
var controlPlane = []Program{Etcd, APIServer, ControllerManager, StockScheduler}

// All lists every program.
var All = slices.Concat(controlPlane, []Program{Kubelet, Kubectl, Demo}, Ours)

const module = "headroom.internal/headroom"

// Package is the import path of the program's main package.
func (p Program) Package() string {
	switch {
	case p == Etcd:
		return "go.etcd.io/etcd/server/v3"
	case p == Kubelet:
		return module + "/test/cluster/simnode"
	case p == Demo:
		return module + "/test/demo"
	case slices.Contains(Ours, p):
		return module + "/cmd/" + string(p)
	}
	return "k8s.io/kubernetes/cmd/" + string(p)
}

// File is where the program is put, whether or not it is built yet.
func (p Program) File() (string, error) {
	if dir := os.Getenv(DirVariable); dir != "" && p != Demo && !slices.Contains(Ours, p) {
		return filepath.Abs(filepath.Join(dir, string(p)))
	}
	root, err := Root()
	return filepath.Join(root, "bin", "cluster", string(p)), err
}

// DirVariable names the environment variable through which several checkouts can share the upstream programs.
const DirVariable = "HEADROOM_CLUSTER_BIN"

// Root is the top folder of the checkout that holds the working directory.
var Root = sync.OnceValues(func() (string, error) { return ModuleDir(module) })

// ModuleDir is the folder of one of the project's modules.
func ModuleDir(module string) (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("finding module %s (run this inside the checkout, with Go on PATH): %w: %s", module, err, out)
	}
	// Notes of downloads may come first.
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	return lines[len(lines)-1], nil
}
