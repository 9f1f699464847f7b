package lessons

import (
	"regexp"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// The forms of pkg/kubelet/{lifecycle,sysctl,cm/devicemanager}. They are anchored, because a device
// plugin's error or a container's name can appear further on and must not pass for the kubelet's words.
var (
	shortfallForm = regexp.MustCompile(`^Node didn't have enough resource: ([^\s,]+), requested: \d+, used: (\d{1,18}), capacity: (\d{1,18})$`)
	sysctlForm    = regexp.MustCompile(`^forbidden sysctl: "([^"\s]+)" not allowlisted$`)
	deadForm      = regexp.MustCompile(`^Allocate failed due to (?:no healthy devices present; cannot allocate unhealthy devices|cannot allocate unregistered device) ([^\s,]+), which is unexpected$`)
	scarceForm    = regexp.MustCompile(`^Allocate failed due to requested number of devices unavailable for (\S+)\. Requested: \d+, Available: \d+, which is unexpected$`)
)

// Shortfall is the kubelet's own account of a resource that ran out.
type Shortfall struct {
	Resource       v1.ResourceName
	Used, Capacity int64
}

// Shortfall reads an OutOf rejection.
func (r Rejection) Shortfall() (Shortfall, bool) {
	match := shortfallForm.FindStringSubmatch(r.Message)
	if match == nil {
		return Shortfall{}, false
	}
	// The form allows only digits that fit.
	used, _ := strconv.ParseInt(match[2], 10, 64)
	capacity, _ := strconv.ParseInt(match[3], 10, 64)
	return Shortfall{Resource: v1.ResourceName(match[1]), Used: used, Capacity: capacity}, true
}

// Sysctl is the sysctl, with dots, that the kubelet allows to no pod.
func (r Rejection) Sysctl() (string, bool) { return capture(sysctlForm, r.Message) }

// DeadDevice is the resource of which the kubelet has no healthy device.
func (r Rejection) DeadDevice() (v1.ResourceName, bool) {
	name, ok := capture(deadForm, r.Message)
	return v1.ResourceName(name), ok
}

// ScarceDevice is the resource of which the kubelet had too few free devices.
func (r Rejection) ScarceDevice() (v1.ResourceName, bool) {
	name, ok := capture(scarceForm, r.Message)
	return v1.ResourceName(name), ok
}

// PluginFailed tells whether a call to a device plugin failed. The kubelet does not say to which.
func (r Rejection) PluginFailed() bool {
	cause, ok := strings.CutPrefix(r.Message, "Allocate failed due to ")
	return ok && (strings.HasPrefix(cause, "rpc error") || strings.HasPrefix(cause, "device plugin ") ||
		strings.HasPrefix(cause, "unknown Device Plugin") || strings.HasPrefix(cause, "no containers return"))
}

func capture(form *regexp.Regexp, message string) (string, bool) {
	if match := form.FindStringSubmatch(message); match != nil {
		return match[1], true
	}
	return "", false
}
