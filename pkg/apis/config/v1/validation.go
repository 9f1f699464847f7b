package v1

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	defaultInitialBackoff = 30 * time.Second
	defaultMaxBackoff     = 5 * time.Minute
	shortestBackoff       = time.Second
	longestBackoff        = 24 * time.Hour
)

func (m Mode) validate(path *field.Path) field.ErrorList {
	if modes := []Mode{Enforce, Warn, Off}; m != "" && !slices.Contains(modes, m) {
		return field.ErrorList{field.NotSupported(path.Child("mode"), m, modes)}
	}
	return nil
}

// Validate names each bad field below path, which may be nil.
func (a *NodeAdmissionArgs) Validate(path *field.Path) error {
	errs := a.Mode.validate(path)
	for i, name := range a.IgnoredResources {
		errs = append(errs, metav1validation.ValidateLabelName(name, path.Child("ignoredResources").Index(i))...)
	}
	for i, group := range a.IgnoredResourceGroups {
		at := path.Child("ignoredResourceGroups").Index(i)
		if strings.Contains(group, "/") {
			errs = append(errs, field.Invalid(at, group, "must be only the part before the slash"))
		}
		errs = append(errs, metav1validation.ValidateLabelName(group, at)...)
	}
	return errs.ToAggregate()
}

// Validate names each bad field below path, which may be nil.
func (a *ZonePackingArgs) Validate(path *field.Path) error {
	if strategies := []Strategy{Pack, Spread}; a.Strategy != "" && !slices.Contains(strategies, a.Strategy) {
		return field.NotSupported(path.Child("strategy"), a.Strategy, strategies)
	}
	return nil
}

// Validate names each bad field below path, which may be nil.
func (a *QuotaHeadroomArgs) Validate(path *field.Path) error {
	return a.Mode.validate(path).ToAggregate()
}

// Validate names each bad field below path, which may be nil.
func (a *RejectionBackoffArgs) Validate(path *field.Path) error {
	errs := slices.Concat(a.Mode.validate(path),
		a.InitialBackoff.validate(path.Child("initialBackoff")), a.MaxBackoff.validate(path.Child("maxBackoff")))
	if initial, limit := a.Backoff(); len(errs) == 0 && limit < initial {
		errs = append(errs, field.Invalid(path.Child("maxBackoff"), a.MaxBackoff, "must not be shorter than initialBackoff, which is "+initial.String()))
	}
	return errs.ToAggregate()
}

// Backoff is the first wait and its cap, with the defaults filled in. The arguments must be valid.
func (a *RejectionBackoffArgs) Backoff() (initial, limit time.Duration) {
	initial = cmp.Or(a.InitialBackoff.value(), defaultInitialBackoff)
	return initial, cmp.Or(a.MaxBackoff.value(), max(initial, defaultMaxBackoff))
}

// value is zero for text that is empty or is no duration.
func (d Duration) value() time.Duration {
	value, _ := time.ParseDuration(string(d))
	return value
}

func (d Duration) validate(path *field.Path) field.ErrorList {
	if d != "" && (d.value() < shortestBackoff || d.value() > longestBackoff) {
		return field.ErrorList{field.Invalid(path, d, "must be a duration from 1s to 24h, such as 30s or 5m")}
	}
	return nil
}
