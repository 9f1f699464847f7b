package render

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.internal/headroom/internal/cli/answer"
)

func FuzzNoOutputSteersATerminal(f *testing.F) {
	for _, seed := range []string{"plain", "\x1b[2J", "\x1b]0;title\a", "a\rb\nc\td", "\u009b31m", "\u202eevil", "\x7f\x00", "\xff\xfe", "\u0085\u2028"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		why := answer.Why{
			Header:  answer.Header{Missing: []answer.Gap{{Resource: text, Namespace: text, Effect: text}}},
			Subject: answer.Ref{Kind: text, Name: text, Namespace: text},
			Findings: []answer.Finding{{Summary: text, Examples: []string{text}, Evidence: []string{text},
				Next: []answer.Advice{answer.Inspect.Advise(text, text).Risking(text)}}},
		}
		var out, data strings.Builder
		page := NewPage(&out, false)
		page.Why(why)
		page.Nodes(answer.Nodes{Nodes: []answer.Node{{Name: text, Taints: []string{text}, Resources: []answer.Resource{{Name: text}}}}})
		for _, err := range []error{page.Flush(why.Missing), YAML(&out, why), JSON(&data, why)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		all := out.String() + data.String()
		if !utf8.ValidString(all) || strings.ContainsAny(all, "\x00\a\t\r\x1b\x7f\u0085\u009b\u2028\u202e") {
			t.Errorf("unsafe output: %q", all)
		}
		var back answer.Why
		if err := json.Unmarshal([]byte(data.String()), &back); err != nil || utf8.ValidString(text) && back.Subject.Name != text {
			t.Errorf("JSON gives back %q, %v; want %q", back.Subject.Name, err, text)
		}
	})
}

func TestAmountsAreShortAndNeverOverstated(t *testing.T) {
	for _, c := range []struct{ name, quantity, want string }{
		{"cpu", "9500m", "9.5"},
		{"requests.cpu", "250m", "250m"},
		{"cpu", "-1500m", "-1.5"},
		{"cpu", "64k", "64000"},
		{"memory", "1536Mi", "1.5Gi"},
		{"memory", "2047Mi", "~1.9Gi"},
		{"limits.memory", "1G", "~953.6Mi"},
		{"hugepages-2Mi", "0", "0"},
		{"fast.storageclass.storage.k8s.io/requests.storage", "1024Gi", "1Ti"},
		{"example.com/gpu-memory", "4096", "4096"},
		{"pods", "1k", "1000"},
	} {
		if got := (&Page{}).amount(c.name, new(resource.MustParse(c.quantity))); got != c.want {
			t.Errorf("%s of %s is shown as %s, want %s", c.quantity, c.name, got, c.want)
		}
	}
	if got := (&Page{}).amount("cpu", nil); got != "unknown" {
		t.Errorf("an unknown amount is shown as %s", got)
	}
}

func TestABarIsEmptyOrFullOnlyWhenThatIsTrue(t *testing.T) {
	for used, want := range map[string]string{
		"0": "░░░░░░░░░░   0%", "1": "█░░░░░░░░░   1%", "999": "█████████░  99%", "1000": "██████████ 100%", "2000": "██████████ 200%",
	} {
		if got := bar(new(resource.MustParse(used)), new(resource.MustParse("1000"))).text; got != want {
			t.Errorf("%s of 1000 is %q, want %q", used, got, want)
		}
	}
}

func TestATerminalGetsColourAndWrappedProse(t *testing.T) {
	var out strings.Builder
	page := &Page{out: &out, colour: true, width: 16}
	page.table("", []row{{{"a", red}, {"b", plain}}, {{"ccc", plain}, {"d", plain}}})
	page.steps("", []answer.Step{{Text: "one two three four", Command: "a command stays whole"}})
	if err := page.Flush(nil); err != nil {
		t.Fatal(err)
	}
	const want = "\x1b[31ma\x1b[0m     b\nccc   d\n- one two three\n  four\n    \x1b[36ma command stays whole\x1b[0m\n"
	if out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
