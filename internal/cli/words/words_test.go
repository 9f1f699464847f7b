package words

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestAShellReadsACommandBackAsItWasGiven(t *testing.T) {
	args := []string{"pod/web-0", "", "a b", "it's", `"$HOME"`, "`id`", "a;b", "*", "~", "#", `back\slash`, "=x", "{a,b}", "café", "a\n"}
	out, err := exec.Command("sh", "-c", `printf '%s\0' `+Command(args...)).Output()
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); !slices.Equal(got, args) {
		t.Errorf("the shell read %q, want %q", got, args)
	}
}

func TestPlainArgumentsAreNotQuoted(t *testing.T) {
	const want = "kubectl taint node n1 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
	if got := Command(strings.Fields(want)...); got != want {
		t.Errorf("got %s", got)
	}
}
