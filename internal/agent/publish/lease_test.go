package publish

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestEveryNodeGetsALeaseNameOfItsOwn(t *testing.T) {
	owners := map[string]string{}
	for length := 1; length <= validation.DNS1123SubdomainMaxLength-2; length++ {
		for _, end := range []string{".a", ".b", "." + strings.Repeat("c", max(251-length, 1))} {
			node := strings.Repeat("n", length) + end
			name := leaseName(node)
			if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 || owners[name] != "" {
				t.Fatalf("node %q gets %q: problems %v, earlier owner %q", node, name, problems, owners[name])
			}
			owners[name] = node
		}
	}
}
