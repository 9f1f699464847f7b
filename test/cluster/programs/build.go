package programs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"headroom.internal/headroom/internal/base/version"
)

// builds holds what Path does once for each program. The control plane is always wanted whole.
var builds = func() map[Program]func() error {
	builds := map[Program]func() error{}
	once := func(batch ...Program) {
		build := sync.OnceValue(func() error {
			slow := time.AfterFunc(time.Minute, func() {
				fmt.Fprintf(os.Stderr, "Still building %s. \"make cluster\" does this ahead of time, and shows its progress.\n", batch)
			})
			defer slow.Stop()
			return Build(batch)
		})
		for _, p := range batch {
			builds[p] = build
		}
	}
	once(controlPlane...)
	for _, p := range All {
		if builds[p] == nil {
			once(p)
		}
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
	if err := build(); err != nil {
		return "", err
	}
	return p.File()
}

// Batches splits programs into those that one go command can build, linking several at once.
func Batches(programs []Program) [][]Program {
	var upstream, kubelet, ours []Program
	for _, p := range programs {
		switch {
		case p == Kubelet:
			kubelet = append(kubelet, p)
		case p == Demo || slices.Contains(Ours, p):
			ours = append(ours, p)
		default:
			upstream = append(upstream, p)
		}
	}
	return slices.DeleteFunc([][]Program{upstream, kubelet, ours}, func(batch []Program) bool { return len(batch) == 0 })
}

// Build brings one of the Batches up to date, and keeps other builds out of its folder meanwhile.
func Build(batch []Program) error {
	file, err := batch[0].File()
	if err != nil {
		return err
	}
	dir := filepath.Dir(file)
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

	if batch[0] == Kubelet {
		return buildKubelet(file)
	}
	return goBuild(dir+"/", Packages(batch)...)
}

// Packages lists the programs' main packages.
func Packages(programs []Program) []string {
	var packages []string
	for _, p := range programs {
		packages = append(packages, p.Package())
	}
	return packages
}

// buildKubelet compiles a copy of the source, because Go takes a file in another checkout for another file
// and would link the kubelet again for each.
func buildKubelet(file string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	source, err := os.ReadFile(filepath.Join(root, "test/cluster/simnode/main.go"))
	if err != nil {
		return err
	}
	copied := filepath.Join(filepath.Dir(file), ".simnode", "main.go") // ./... skips a hidden folder
	if err := os.MkdirAll(filepath.Dir(copied), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(copied, source, 0o644); err != nil {
		return err
	}
	if err := goBuild(file, copied); err != nil {
		return err
	}
	return os.Chmod(file, 0o755) // whatever the umask: root runs it as another user
}

func goBuild(output string, packages ...string) error {
	cmd, err := Go("build", append([]string{"-o", output}, packages...)...)
	if err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", strings.Join(packages, ", "), err, out)
	}
	return nil
}

// Go prepares a go command with the settings that the programs are built with. None of them changes how a
// library is compiled, so the programs and the tests share Go's build cache.
func Go(verb string, args ...string) (*exec.Cmd, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	const stamp = " -X k8s.io/component-base/version."
	ldflags := "-s -w" + stamp + "gitVersion=" + version.Kubernetes +
		stamp + "gitMajor=1" + stamp + "gitMinor=" + strings.Split(version.Kubernetes, ".")[1]
	cmd := exec.Command("go", append([]string{verb, "-buildvcs=false", "-ldflags", ldflags}, args...)...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	return cmd, nil
}
