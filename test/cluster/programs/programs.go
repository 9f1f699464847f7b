// Package programs builds what the embedded cluster runs, from the project's Go modules.
//
// It imports only the standard library, so that a cold build can show progress from its first second.
package programs

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"headroom.internal/headroom/internal/base/version"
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

// Ours lists Headroom's programs.
var Ours = []Program{Scheduler, Agent, Guard, Plugin}

// DirVariable names the environment variable through which several checkouts can share the upstream programs.
const DirVariable = "HEADROOM_CLUSTER_BIN"

// Progress receives a line every few seconds while a build compiles. Set it before the first call of Path.
var Progress io.Writer = os.Stderr

// Root is the top folder of the checkout that holds the working directory.
var Root = sync.OnceValues(func() (string, error) { return ModuleDir("headroom.internal/headroom") })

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

var builds = func() map[Program]func() (string, error) {
	builds := map[Program]func() (string, error){Kubelet: sync.OnceValues(buildKubelet)}
	upstream := sync.OnceValues(buildUpstream)
	for _, p := range []Program{Etcd, APIServer, ControllerManager, StockScheduler, Kubectl} {
		builds[p] = upstream
	}
	for _, p := range Ours {
		builds[p] = sync.OnceValues(func() (string, error) { return buildOurs(p) })
	}
	return builds
}()

// Path returns the program's file. The first call in a process brings it up to date;
// Go itself decides whether that takes any compiling or linking.
func (p Program) Path() (string, error) {
	build, ok := builds[p]
	if !ok {
		return "", fmt.Errorf("unknown program %q", p)
	}
	dir, err := build()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, string(p)), nil
}

func buildUpstream() (string, error) {
	dir, err := upstreamDir()
	if err != nil {
		return "", err
	}
	packages := []string{"go.etcd.io/etcd/server/v3"}
	for _, p := range []Program{APIServer, ControllerManager, StockScheduler, Kubectl} {
		packages = append(packages, "k8s.io/kubernetes/cmd/"+string(p))
	}
	return dir, locked(dir, func() error { return goBuild("etcd and the control plane", dir+"/", packages...) })
}

// buildKubelet compiles a copy of the source, because Go takes a file in another checkout for another file
// and would link the kubelet again for each.
func buildKubelet() (string, error) {
	dir, err := upstreamDir()
	if err != nil {
		return "", err
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	source, err := os.ReadFile(filepath.Join(root, "test/cluster/simnode/main.go"))
	if err != nil {
		return "", err
	}
	return dir, locked(dir, func() error {
		copied := filepath.Join(dir, ".simnode", "main.go") // ./... skips a hidden folder
		if err := os.MkdirAll(filepath.Dir(copied), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(copied, source, 0o644); err != nil {
			return err
		}
		binary := filepath.Join(dir, string(Kubelet))
		if err := goBuild("the kubelet", binary, copied); err != nil {
			return err
		}
		return os.Chmod(binary, 0o755) // whatever the umask: root runs it as another user
	})
}

func buildOurs(p Program) (string, error) {
	dir, err := checkoutDir()
	if err != nil {
		return "", err
	}
	return dir, locked(dir, func() error { return goBuild(string(p), dir+"/", "./cmd/"+string(p)) })
}

func checkoutDir() (string, error) {
	root, err := Root()
	return filepath.Join(root, "bin", "cluster"), err
}

func upstreamDir() (string, error) {
	if dir := os.Getenv(DirVariable); dir != "" {
		return filepath.Abs(dir)
	}
	return checkoutDir()
}

// locked makes the folder and keeps other builds out of it.
func locked(dir string, build func() error) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", dir, err)
	}
	return build()
}

func goBuild(what, output string, packages ...string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	const stamp = " -X k8s.io/component-base/version."
	ldflags := "-s -w" + stamp + "gitVersion=" + version.Kubernetes +
		stamp + "gitMajor=1" + stamp + "gitMinor=" + strings.Split(version.Kubernetes, ".")[1]
	cmd := exec.Command("go", append([]string{"build", "-v", "-buildvcs=false", "-ldflags", ldflags, "-o", output}, packages...)...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	problems := follow(what, stderr)
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", what, err, problems)
	}
	return nil
}

// follow reports the progress of go build -v, and returns whatever else it said.
func follow(what string, output io.Reader) string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(output); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	var problems bytes.Buffer
	start, tick := time.Now(), time.Tick(10*time.Second)
	for downloaded, compiled := 0, 0; ; {
		select {
		case <-tick:
			fmt.Fprintf(Progress, "  building %s: %s, %d modules downloaded, %d packages compiled\n",
				what, time.Since(start).Round(time.Second), downloaded, compiled)
		case line, more := <-lines:
			switch {
			case !more:
				return problems.String()
			case strings.HasPrefix(line, "go: downloading"):
				downloaded++
			case strings.Contains(line, " "):
				fmt.Fprintln(&problems, line)
			default:
				compiled++
			}
		}
	}
}
