package guard

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/certs"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Options are the guard's flags.
type Options struct {
	Endpoint
	Mode                      string
	ListenAddress             string
	CertFile, KeyFile, CAFile string
	SchedulerName             string
	SchedulerLease            string
	KindsFile                 string
	AnswerFit                 bool
}

// AddFlags binds the options to flags, and gives them their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Mode, "mode", string(configv1.Enforce),
		"With enforce, refuse updates that would lose pods and hand over pinned pods. With warn, only say what would happen. "+
			"A namespace's label "+names.ModeLabel+" overrides this.")
	flags.StringVar(&o.Namespace, "namespace", metav1.NamespaceSystem,
		"The namespace of the guard's Secret and Service. Nothing in it is checked.")
	flags.StringVar(&o.URL, "url", "",
		"Run outside the cluster: register the webhooks at this https://HOST:PORT, which the API server must be able to reach.")
	flags.StringVar(&o.ListenAddress, "listen-address", "",
		"The HOST:PORT on which to serve webhooks, health checks and metrics over HTTPS. The default is that of --url, or else :9443.")
	flags.StringVar(&o.CertFile, "tls-cert-file", "",
		"Serve this certificate, reloaded when it changes, instead of making one.")
	flags.StringVar(&o.KeyFile, "tls-private-key-file", "", "The key of --tls-cert-file.")
	flags.StringVar(&o.CAFile, "tls-ca-file", "",
		"The CA of --tls-cert-file, to be kept in the webhooks' caBundle. Without it the caBundle is left to others.")
	flags.StringVar(&o.SchedulerName, "scheduler-name", "",
		"The profile that gets pinned and adopted pods. The default is read from the scheduler's Lease: headroom, or else default-scheduler, or else its first.")
	flags.StringVar(&o.SchedulerLease, "scheduler-lease", metav1.NamespaceSystem+"/"+names.SchedulerLease,
		"The NAMESPACE/NAME of that scheduler's Lease. While nobody holds it, pinned pods that do not fit are refused instead.")
	flags.StringVar(&o.KindsFile, "kinds", "",
		"A file that describes more kinds of custom resource. It is read once, and the webhook named operators needs a rule for each.")
	flags.BoolVar(&o.AnswerFit, "answer-fit", true,
		"Tell a user of kubectl headroom fit who may create pods, but not list nodes, whether the nodes have room. "+
			"It also lets the warnings of a dry run count other namespaces' pods.")
}

// Validate names every flag that is wrong.
func (o *Options) Validate() error {
	var errs []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	mode := configv1.Mode(o.Mode)
	check(mode == configv1.Enforce || mode == configv1.Warn, "--mode must be %s or %s, not %q", configv1.Enforce, configv1.Warn, mode)
	check(len(validation.IsDNS1123Label(o.Namespace)) == 0, "--namespace %q is no valid namespace", o.Namespace)
	check(o.SchedulerName == "" || len(validation.IsDNS1123Subdomain(o.SchedulerName)) == 0, "--scheduler-name %q is no valid name", o.SchedulerName)
	lease := o.lease()
	check(lease.Namespace != "" && lease.Name != "", "--scheduler-lease must be NAMESPACE/NAME, not %q", o.SchedulerLease)
	check((o.CertFile == "") == (o.KeyFile == ""), "--tls-cert-file and --tls-private-key-file go together")
	check(o.CAFile == "" || o.CertFile != "", "--tls-ca-file needs --tls-cert-file")
	if o.URL != "" {
		u, err := url.Parse(o.URL)
		check(err == nil && u.Hostname() != "" && strings.TrimSuffix(o.URL, "/") == "https://"+u.Host,
			"--url must be https://HOST:PORT with no path, not %q", o.URL)
	}
	return errors.Join(errs...)
}

func (o *Options) lease() cache.ObjectName {
	name, _ := cache.ParseObjectName(o.SchedulerLease) // Empty if malformed, which Validate refuses.
	return name
}

// addresses are the host that the certificate must name, and where to listen.
func (o *Options) addresses() (host, listen string) {
	host, listen = names.Guard+"."+o.Namespace+".svc", ":9443"
	if u, err := url.Parse(o.URL); o.URL != "" && err == nil {
		host, listen = u.Hostname(), net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
	}
	return host, cmp.Or(o.ListenAddress, listen)
}

func (o *Options) certs() certs.Options {
	host, _ := o.addresses()
	options := certs.Options{Namespace: o.Namespace, Host: host, CertFile: o.CertFile, KeyFile: o.KeyFile, CAFile: o.CAFile}
	if o.URL != "" {
		options.Register = o.Configurations
	}
	return options
}
