package quota

import (
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Denial is the API server's reason for refusing an object on account of quota. At most one of its lists is set.
type Denial struct {
	// Quota is the one that refused. It is empty if the fault is that there is none.
	Quota string
	// Requested is what the object would have taken of the resources that are exceeded.
	Requested v1.ResourceList
	// Unspecified tells that a container lacks a request or a limit that the quota requires.
	Unspecified bool
	// Scopes and Resources are what the API server admits only where some quota covers it.
	Scopes    []v1.ScopedResourceSelectorRequirement
	Resources []v1.ResourceName
}

// These follow k8s.io/apiserver/pkg/admission/plugin/resourcequota, which gives its reasons only as text.
var (
	exceeded           = regexp.MustCompile(`exceeded quota: ([a-z0-9.-]+)(?:, requested: (\S+), used: )?`)
	unspecified        = regexp.MustCompile(`failed quota: ([a-z0-9.-]+)`)
	uncounted          = regexp.MustCompile(`status unknown for quota: ([a-z0-9.-]+)`)
	uncoveredResources = regexp.MustCompile(`insufficient quota to consume: ([\w./,-]+)`)
	uncoveredScopes    = regexp.MustCompile(`insufficient quota to match these scopes: (.*)`)
	printedScope       = regexp.MustCompile(`\{(\w+) (\w+) \[([a-z0-9. -]*)\]\}`)
)

// DenialIn reads the message of a controller's condition or Event.
func DenialIn(message string) (d Denial, found bool) {
	if m := exceeded.FindStringSubmatch(message); m != nil {
		d = Denial{Quota: m[1], Requested: v1.ResourceList{}}
		for item := range strings.SplitSeq(m[2], ",") {
			name, text, _ := strings.Cut(item, "=")
			if !plainAmount.MatchString(text) {
				continue
			}
			if amount, err := resource.ParseQuantity(text); err == nil {
				d.Requested[v1.ResourceName(name)] = amount
			}
		}
		return d, true
	}
	if m := unspecified.FindStringSubmatch(message); m != nil {
		return Denial{Quota: m[1], Unspecified: true}, true
	}
	if m := uncounted.FindStringSubmatch(message); m != nil {
		return Denial{Quota: m[1]}, true
	}
	if m := uncoveredResources.FindStringSubmatch(message); m != nil {
		for name := range strings.SplitSeq(m[1], ",") {
			d.Resources = append(d.Resources, v1.ResourceName(name))
		}
		return d, true
	}
	if m := uncoveredScopes.FindStringSubmatch(message); m != nil {
		for _, scope := range printedScope.FindAllStringSubmatch(m[1], -1) {
			d.Scopes = append(d.Scopes, v1.ScopedResourceSelectorRequirement{
				ScopeName: v1.ResourceQuotaScope(scope[1]), Operator: v1.ScopeSelectorOperator(scope[2]), Values: strings.Fields(scope[3])})
		}
		return d, true
	}
	return Denial{}, false
}

// plainAmount leaves out large exponents, which are slow to reckon with. Any tenant can write an Event.
var plainAmount = regexp.MustCompile(`^[0-9.]{1,20}([a-zA-Z]{0,2}|e[0-9]{1,2})$`)
