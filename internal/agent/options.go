package agent

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"headroom.internal/headroom/internal/agent/rootdir"
)

// The values of --kubelet-settings.
const (
	fromConfigz = "configz"
	fromProcess = "process"
)

// HostPaths are the flags that the agent and its relay share.
type HostPaths struct {
	KubeletRootDir  string
	DevicePluginDir string
	HostRoot        string
}

func (p *HostPaths) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&p.KubeletRootDir, "kubelet-root-dir", "/var/lib/kubelet", "Where this process sees the kubelet's --root-dir.")
	flags.StringVar(&p.DevicePluginDir, "device-plugin-dir", "",
		"Where it sees /var/lib/kubelet/device-plugins, which the kubelet's --root-dir does not move. By default, device-plugins under --kubelet-root-dir.")
	flags.StringVar(&p.HostRoot, "host-root", "/", "The directory that holds the host's sys, and for --kubelet-settings=process its proc and the kubelet's files.")
}

func (p *HostPaths) validate() error {
	if p.KubeletRootDir == "" || p.HostRoot == "" {
		return errors.New("--kubelet-root-dir and --host-root must not be empty")
	}
	return nil
}

func (p *HostPaths) local() rootdir.Local {
	return rootdir.Local{Root: p.KubeletRootDir, DevicePlugins: p.DevicePluginDir}
}

// Options are the agent's flags.
type Options struct {
	HostPaths
	NodeName           string
	RelaySocket        string
	KubeletSettings    string
	KubeletConfig      string
	KubeletURL         string
	KubeletCAFile      string
	LeaseRenewInterval time.Duration
	GracePeriod        time.Duration
	MetricsBindAddress string
}

// AddFlags binds the options to flags, and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.NodeName, "node-name", "", "The Node to report on. Required.")
	o.addFlags(flags)
	flags.StringVar(&o.RelaySocket, "relay-socket", "",
		"Reach the kubelet's directory through the \"headroom-agent relay\" that listens here, in place of --kubelet-root-dir.")
	flags.StringVar(&o.KubeletSettings, "kubelet-settings", fromConfigz,
		"Where the kubelet's settings come from: its configz, or its process, which means its command line and the files and drop-ins that this names.")
	flags.StringVar(&o.KubeletConfig, "kubelet-config", "",
		"Read the kubelet's settings from this file and not from its /configz. Its drop-ins and flags apply if its process is visible under --host-root.")
	flags.StringVar(&o.KubeletURL, "kubelet-url", "", "The kubelet's HTTPS address. By default, the IP address and port in the Node's status.")
	flags.StringVar(&o.KubeletCAFile, "kubelet-ca-file", "",
		"Verify the kubelet's serving certificate against this file. By default it is not verified, since most kubelets sign their own.")
	flags.DurationVar(&o.LeaseRenewInterval, "lease-renew-interval", time.Minute,
		"How often the agent proves that it is alive. Its facts lapse three intervals after the last time.")
	flags.DurationVar(&o.GracePeriod, "grace-period", 90*time.Second,
		"How long the last facts count after the agent is stopped, or while the node cannot be read or the facts cannot be written.")
	flags.StringVar(&o.MetricsBindAddress, "metrics-bind-address", "",
		"Serve /metrics, /healthz, /startupz and /readyz over HTTP at this address, such as :8080. By default no port is opened.")
}

// Validate reports every flag whose value is unusable.
func (o *Options) Validate() error {
	var errs []error
	if o.NodeName == "" {
		errs = append(errs, errors.New("--node-name is required"))
	} else if problems := validation.IsDNS1123Subdomain(o.NodeName); len(problems) > 0 {
		errs = append(errs, fmt.Errorf("--node-name %q: %s", o.NodeName, strings.Join(problems, "; ")))
	}
	errs = append(errs, o.validate())
	if o.KubeletSettings != fromConfigz && o.KubeletSettings != fromProcess {
		errs = append(errs, fmt.Errorf("--kubelet-settings must be %s or %s, not %q", fromConfigz, fromProcess, o.KubeletSettings))
	}
	if o.LeaseRenewInterval < lookInterval || o.LeaseRenewInterval > time.Hour {
		errs = append(errs, fmt.Errorf("--lease-renew-interval must be between %v and 1h, not %v", lookInterval, o.LeaseRenewInterval))
	}
	if o.GracePeriod < 0 {
		errs = append(errs, fmt.Errorf("--grace-period must not be negative, and is %v", o.GracePeriod))
	}
	return errors.Join(errs...)
}
