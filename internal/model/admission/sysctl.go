package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	utilsysctl "k8s.io/component-helpers/node/util/sysctl"
	"k8s.io/kubernetes/pkg/util/kernel"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/model/refusal"
)

// safeSince is the oldest kernel, and the oldest kubelet, on which a sysctl needs no permission.
type safeSince struct {
	kernel string
	minor  uint
}

// safeSysctls restates pkg/kubelet/sysctl/safe_sysctls.go, which can only look at the local kernel.
var safeSysctls = map[string]safeSince{
	"kernel.shm_rmid_forced":              {},
	"net.ipv4.ip_local_port_range":        {},
	"net.ipv4.ip_local_reserved_ports":    {kernel: kernel.IPLocalReservedPortsNamespacedKernelVersion},
	"net.ipv4.ip_unprivileged_port_start": {},
	"net.ipv4.ping_group_range":           {},
	"net.ipv4.tcp_fin_timeout":            {kernel: kernel.TCPFinTimeoutNamespacedKernelVersion},
	"net.ipv4.tcp_keepalive_intvl":        {kernel: kernel.TCPKeepAliveIntervalNamespacedKernelVersion},
	"net.ipv4.tcp_keepalive_probes":       {kernel: kernel.TCPKeepAliveProbesNamespacedKernelVersion},
	"net.ipv4.tcp_keepalive_time":         {kernel: kernel.TCPKeepAliveTimeNamespacedKernelVersion},
	"net.ipv4.tcp_notsent_lowat":          {kernel: kernel.TCPNotSentLowatNamespacedKernelVersion, minor: 37},
	"net.ipv4.tcp_rmem":                   {kernel: kernel.TCPReceiveMemoryNamespacedKernelVersion, minor: 32},
	"net.ipv4.tcp_slow_start_after_idle":  {kernel: kernel.TCPSlowStartAfterIdleNamespacedKernelVersion, minor: 37},
	"net.ipv4.tcp_syncookies":             {},
	"net.ipv4.tcp_wmem":                   {kernel: kernel.TCPTransmitMemoryNamespacedKernelVersion, minor: 32},
}

// sysctl is one that a pod sets.
type sysctl struct {
	name       string
	namespaced bool
	// clash is set when the pod shares the sysctl's namespace with the host, which no kubelet allows.
	clash string
}

func sysctlsOf(pod *v1.Pod) []sysctl {
	if pod.Spec.SecurityContext == nil {
		return nil
	}
	var sysctls []sysctl
	for _, requested := range pod.Spec.SecurityContext.Sysctls {
		namespace, name, _ := utilsysctl.GetNamespace(requested.Name)
		s := sysctl{name: name, namespaced: namespace != utilsysctl.UnknownNamespace}
		switch {
		case namespace == utilsysctl.NetNamespace && pod.Spec.HostNetwork:
			s.clash = "the pod sets hostNetwork"
		case namespace == utilsysctl.IPCNamespace && pod.Spec.HostIPC:
			s.clash = "the pod sets hostIPC"
		case namespace == utilsysctl.UserNamespace && ptr.Deref(pod.Spec.HostUsers, true):
			s.clash = "the pod does not set hostUsers to false"
		}
		sysctls = append(sysctls, s)
	}
	return sysctls
}

func (n *Node) sysctls(p *Pod) (refusal.Refusal, bool) {
	for _, s := range p.sysctls {
		r := refusal.Refusal{Cause: refusal.Sysctl, Reason: "SysctlForbidden", Source: refusal.API, Subject: s.name}
		switch {
		case s.clash != "":
			r.Found = s.clash
		case n.kubeletMinor() > modelledMinor: // It may know more namespaces, and more safe sysctls.
			continue
		case !s.namespaced:
			r.Found = "it is not namespaced, so no kubelet can allow it"
		case n.knowledge.Facts != nil && !n.safe(s.name) && !allows(n.knowledge.Facts.unsafeSysctls, s.name):
			r.Source, r.Found = refusal.Facts, "its kubelet's allowedUnsafeSysctls does not list it"
		default:
			continue
		}
		return r, true
	}
	return refusal.Refusal{}, false
}

// SetsUnsafeSysctl tells whether the pod sets a sysctl that every kubelet forbids by default.
func (p *Pod) SetsUnsafeSysctl() bool {
	return slices.ContainsFunc(p.sysctls, func(s sysctl) bool {
		_, safe := safeSysctls[s.name]
		return !safe
	})
}

// MayForbid tells whether the pod needs a kubelet's permission, and nothing says that this one gives it.
func (n *Node) MayForbid(p *Pod) bool { return n.knowledge.Facts == nil && p.SetsUnsafeSysctl() }

func (n *Node) safe(name string) bool {
	since, listed := safeSysctls[name]
	if !listed || n.kubeletMinor() < since.minor {
		return false
	}
	running, err := version.ParseGeneric(n.object.Status.NodeInfo.KernelVersion)
	return since.kernel == "" || err != nil || running.AtLeast(version.MustParseGeneric(since.kernel))
}

func allows(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		_, allowed, prefixed := utilsysctl.GetNamespace(pattern)
		return name == allowed || prefixed && strings.HasPrefix(name, allowed)
	})
}
