package cli

import (
	"os"
	"strings"
	"testing"
	"time"
)

// run uses a kubeconfig of its own, so that no test can reach the user's cluster.
func run(t testing.TB, kubeconfig string, args ...string) (stdout, stderr string, code int) {
	var out, errOut strings.Builder
	args = append([]string{"--kubeconfig=" + kubeconfig, "--cache-dir=" + t.TempDir()}, args...)
	code = Run(t.Context(), args, Environment{Out: &out, ErrOut: &errOut, Now: time.Now})
	return out.String(), errOut.String(), code
}

func TestAMistakeOnTheCommandLineExitsWith2(t *testing.T) {
	kubeconfig := serve(t, 1, 1)
	for command, want := range map[string]string{
		"nodse":                         "Did you mean this? nodes",
		"nodes -o xml":                  "use json, yaml or wide",
		"nodes --zone":                  "see 'kubectl headroom nodes --help'",
		"nodes a -l b":                  "not both",
		"nodes -l a=(":                  "--selector",
		"why":                           "name a pod",
		"why a b c":                     "name one object",
		"why deployment/a deployment/b": "name one object",
		"fit":                           "either -f FILE or one TYPE/NAME",
		"fit web":                       "name one object as TYPE/NAME",
		"fit -f a deployment/b":         "either -f FILE or one TYPE/NAME",
		"fit -f \x1b[2J.yaml":           `\x1b[2J.yaml`,
		"fit pod/a --replicas=-1":       "negative",
		"clean web":                     "unknown command",
		"quota --context=none":          `context "none" does not exist`,
	} {
		stdout, stderr, code := run(t, kubeconfig, strings.Fields(command)...)
		if code != ExitError || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%q exits %d with %q and %q, want 2 and the error %q", command, code, stdout, stderr, want)
		}
	}
}

func TestEveryHelpHasExamples(t *testing.T) {
	for _, command := range []string{"", "nodes", "quota", "why", "fit", "drain", "audit", "clean", "doctor", "snapshot", "uninstall"} {
		stdout, _, code := run(t, os.DevNull, strings.Fields(command+" --help")...)
		if _, examples, _ := strings.Cut(stdout, "Examples:"); code != 0 || !strings.Contains(examples, "  kubectl headroom "+command) {
			t.Errorf("the help of %q exits %d with:\n%s", command, code, stdout)
		}
	}
}
