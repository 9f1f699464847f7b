// Package v1 holds the arguments of Headroom's plugins. Like those of the stock plugins, they are kinds of
// kubescheduler.config.k8s.io/v1, and a key that is not known here stops the scheduler from starting.
package v1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Mode says what a plugin does about a pod that it would hold.
type Mode string

const (
	// Enforce holds the pod. It is the default.
	Enforce Mode = "enforce"
	// Warn lets the pod through, with an Event and a metric.
	Warn Mode = "warn"
	// Off does nothing.
	Off Mode = "off"
)

// UnmarshalJSON takes false for Off, because that is what YAML makes of an unquoted off.
func (m *Mode) UnmarshalJSON(data []byte) error {
	if string(data) == "false" {
		*m = Off
	} else if json.Unmarshal(data, (*string)(m)) != nil {
		*m = Mode(data) // Left to validation, whose error names the field.
	}
	return nil
}

// NodeAdmissionArgs configures the NodeAdmission plugin.
type NodeAdmissionArgs struct {
	metav1.TypeMeta `json:",inline"`

	// Mode is enforce (the default), warn or off.
	Mode Mode `json:"mode,omitempty"`
	// IgnoredResources are extended resources that are never a reason to hold a pod.
	// Those that the profile's NodeResourcesFit or an extender ignores need not be listed.
	IgnoredResources []string `json:"ignoredResources,omitempty"`
	// IgnoredResourceGroups does the same for every resource under a prefix, such as example.com.
	IgnoredResourceGroups []string `json:"ignoredResourceGroups,omitempty"`
}

// RejectionBackoffArgs configures the RejectionBackoff plugin.
type RejectionBackoffArgs struct {
	metav1.TypeMeta `json:",inline"`

	// Mode is enforce (the default), warn or off.
	Mode Mode `json:"mode,omitempty"`
	// InitialBackoff is how long the first rejection keeps like pods off the node. The default is 30s.
	InitialBackoff Duration `json:"initialBackoff,omitempty"`
	// MaxBackoff caps the wait, which doubles with each rejected probe. The default is 5m, or InitialBackoff if that is longer.
	MaxBackoff Duration `json:"maxBackoff,omitempty"`
}

// QuotaHeadroomArgs configures the QuotaHeadroom plugin.
type QuotaHeadroomArgs struct {
	metav1.TypeMeta `json:",inline"`

	// Mode is enforce (the default), warn or off.
	Mode Mode `json:"mode,omitempty"`
}

// Strategy says how ZonePacking chooses among the nodes that align a pod equally well.
type Strategy string

const (
	// Pack fills zones, so that others stay whole for large pods. It is the default.
	Pack Strategy = "pack"
	// Spread takes the emptiest zone.
	Spread Strategy = "spread"
)

// ZonePackingArgs configures the ZonePacking plugin.
type ZonePackingArgs struct {
	metav1.TypeMeta `json:",inline"`

	// Strategy is pack (the default) or spread.
	Strategy Strategy `json:"strategy,omitempty"`
}

// ExplainArgs is empty. It exists so that arguments given to the Explain plugin are refused, not ignored.
type ExplainArgs struct {
	metav1.TypeMeta `json:",inline"`
}

// Duration is a time such as 30s or 5m. It stays text until validation, whose errors can name the field.
type Duration string
