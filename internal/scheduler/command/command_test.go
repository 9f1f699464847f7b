package command

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"headroom.internal/headroom/internal/model/admission"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) *config.KubeSchedulerConfiguration {
	t.Helper()
	New()
	loaded, err := options.LoadConfigFromFile(klog.Background(), write(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func argsOf[T any](t *testing.T, profile config.KubeSchedulerProfile) T {
	t.Helper()
	for _, plugin := range profile.PluginConfig {
		if args, ok := plugin.Args.(T); ok {
			return args
		}
	}
	t.Fatalf("no %T in the profile", *new(T))
	return *new(T)
}

func enabled(set config.PluginSet, name string) bool {
	return slices.ContainsFunc(set.Enabled, func(p config.Plugin) bool { return p.Name == name })
}

func TestABareConfigurationIsHeadrooms(t *testing.T) {
	c := load(t, header)
	profile := c.Profiles[0]
	if profile.SchedulerName != "headroom" || c.LeaderElection.ResourceName != "headroom-scheduler" {
		t.Errorf("profile %s under lease %s", profile.SchedulerName, c.LeaderElection.ResourceName)
	}
	for _, name := range []string{"NodeResourcesFit", "DefaultPreemption", "NodeAdmission", "RejectionBackoff", "QuotaHeadroom", "ZonePacking", "ScaleUp", "Explain"} {
		if !enabled(profile.Plugins.MultiPoint, name) {
			t.Errorf("%s is not enabled", name)
		}
	}
	if !enabled(profile.Plugins.Bind, "NodeAdmission") || !enabled(profile.Plugins.PostFilter, "Explain") {
		t.Errorf("not put first: %+v", profile.Plugins)
	}
	if initial, limit := argsOf[*configv1.RejectionBackoffArgs](t, profile).Backoff(); initial != 30*time.Second || limit != 5*time.Minute {
		t.Errorf("backoff from %v to %v", initial, limit)
	}
}

func TestAConfigurationAsPeopleWriteIt(t *testing.T) {
	c := load(t, "\ufeff"+strings.ReplaceAll("---\n"+header+`
extenders: [{urlPrefix: "http://127.0.0.1", managedResources: [{name: example.com/licence, ignoredByScheduler: true}]}]
profiles:
- schedulerName: one
  pluginConfig:
  - {name: QuotaHeadroom, args: {mode: off}}
  - {name: NodeAdmission, args: {apiVersion: kubescheduler.config.k8s.io/v1, kind: NodeAdmissionArgs, mode: warn}}
  - {name: NodeResourcesFit, args: {ignoredResourceGroups: [example.org]}}
- schedulerName: two
  plugins: {multiPoint: {disabled: [{name: Explain}]}}
`, "\n", "\r\n"))
	if mode := argsOf[*configv1.QuotaHeadroomArgs](t, c.Profiles[0]).Mode; mode != configv1.Off {
		t.Errorf("an unquoted off was read as %q", mode)
	}
	want := admission.Profile{Name: "one", NodeAdmission: configv1.Warn, RejectionBackoff: configv1.Enforce, QuotaHeadroom: configv1.Off, ZonePacking: configv1.Pack,
		IgnoredByFit: admission.Ignored{Resources: []string{"example.com/licence"}, Groups: []string{"example.org"}}}
	if got := profilesOf(c)[0]; !reflect.DeepEqual(got, want) {
		t.Errorf("the first profile is published as %+v", got)
	}
	if two := c.Profiles[1].Plugins; enabled(two.MultiPoint, "Explain") || enabled(two.PostFilter, "Explain") || !enabled(two.MultiPoint, "NodeAdmission") {
		t.Errorf("the second profile has %+v", two)
	}
}

func TestZonePackingHasItsWeightAndIsPublishedWhereItRuns(t *testing.T) {
	for profile, want := range map[string]struct {
		weight   int32
		strategy configv1.Strategy
	}{
		"{pluginConfig: [{name: ZonePacking, args: {strategy: spread}}]}":      {10, configv1.Spread},
		"{plugins: {multiPoint: {enabled: [{name: ZonePacking}]}}}":            {10, configv1.Pack},
		"{plugins: {multiPoint: {enabled: [{name: ZonePacking, weight: 2}]}}}": {2, configv1.Pack},
		"{plugins: {multiPoint: {disabled: [{name: ZonePacking}]}}}":           {0, ""},
		"{plugins: {score: {disabled: [{name: '*'}]}}}":                        {10, ""},
		"{plugins: {preScore: {disabled: [{name: '*'}]}}}":                     {10, ""},
	} {
		c := load(t, header+"profiles: ["+profile+"]")
		var weight int32
		for _, plugin := range c.Profiles[0].Plugins.MultiPoint.Enabled {
			if plugin.Name == "ZonePacking" {
				weight = plugin.Weight
			}
		}
		if strategy := profilesOf(c)[0].ZonePacking; weight != want.weight || strategy != want.strategy {
			t.Errorf("%s: the weight is %d, and the published strategy %q", profile, weight, strategy)
		}
	}
}

func TestABadArgumentStopsTheStartAndIsNamed(t *testing.T) {
	for plugin, want := range map[string]string{
		"{name: ZonePacking, args: {strategy: tight}}":                         `supported values: "pack", "spread"`,
		"{name: NodeAdmission, args: {mood: warn}}":                            `unknown field "mood"`,
		"{name: NodeAdmission, args: {Mode: warn}}":                            `unknown field "Mode"`,
		"{name: ScaleUp, args: {autoscaler: keda}}":                            `args.autoscaler: Unsupported value: "keda"`,
		"{name: ScaleUp, args: {autoscaler: karpenter, maxNodes: 0}}":          "args.maxNodes",
		"{name: Explain, args: {mode: warn}}":                                  `unknown field "mode"`,
		"{name: QuotaHeadroom, args: {mode: maybe}}":                           `profiles[0].pluginConfig[0].args.mode: Unsupported value: "maybe"`,
		"{name: QuotaHeadroom, args: {mode: on}}":                              `args.mode: Unsupported value: "true"`,
		"{name: NodeAdmission, args: {ignoredResourceGroups: [a.com/b]}}":      "args.ignoredResourceGroups[0]",
		"{name: RejectionBackoff, args: {initialBackoff: soon}}":               `args.initialBackoff: Invalid value: "soon"`,
		"{name: RejectionBackoff, args: {initialBackoff: 30}}":                 "initialBackoff",
		"{name: RejectionBackoff, args: {initialBackoff: 1m, maxBackoff: 2s}}": "args.maxBackoff",
	} {
		command := New()
		command.SetArgs([]string{"--config=" + write(t, header+"profiles: [{pluginConfig: ["+plugin+"]}]")})
		command.SilenceUsage, command.SilenceErrors = true, true
		if err := command.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", plugin, err, want)
		}
	}
}

func TestAMisspeltPluginStopsTheStartAndTheNearestIsNamed(t *testing.T) {
	for profile, want := range map[string]string{
		"pluginConfig: [{name: NodeAdmision, args: {mode: warn}}]":   `pluginConfig[0].name: Invalid value: "NodeAdmision": no plugin has that name; the nearest is NodeAdmission`,
		"pluginConfig: [{name: noderesourcesfit}]":                   "the nearest is NodeResourcesFit",
		"plugins: {multiPoint: {disabled: [{name: QuotaHeadrom}]}}":  `plugins.multiPoint.disabled.name: Invalid value: "QuotaHeadrom"`,
		"plugins: {postFilter: {enabled: [{name: ExplainTheWait}]}}": "the nearest is Explain",
	} {
		command := New()
		command.SetArgs([]string{"--config=" + write(t, header+"profiles: [{"+profile+"}]")})
		command.SilenceUsage, command.SilenceErrors = true, true
		if err := command.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", profile, err, want)
		}
	}
	// Plugins that Kubernetes has removed linger in many configurations.
	if err := validatePluginNames(load(t, header+`profiles: [{plugins: {score: {disabled: [{name: SelectorSpread}, {name: "*"}]}}}]`)); err != nil {
		t.Error(err)
	}
}

func TestVersionNamesBoth(t *testing.T) {
	var out bytes.Buffer
	command := New()
	command.SetArgs([]string{"--version"})
	command.SetOut(&out)
	// The flag is global, and so is the mark that it was given.
	t.Cleanup(func() { command.Flags().Lookup("version").Changed = false })
	if err := command.Execute(); err != nil || out.String() != "headroom-scheduler dev (Kubernetes v1.37.2)\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestTheSchedulerFollowsItsServer(t *testing.T) {
	for _, test := range []struct {
		server          apiversion.Info
		emulates, fails string
	}{
		{server: apiversion.Info{Minor: "37", GitVersion: "v1.37.2"}},
		{server: apiversion.Info{Minor: "38", GitVersion: "v1.38.0"}},
		{server: apiversion.Info{Minor: "34+", GitVersion: "v1.34.2-eks-4096722"}, emulates: "1.34"},
		{server: apiversion.Info{GitVersion: "v1.35.1-gke.1200"}, emulates: "1.35"},
		{server: apiversion.Info{Minor: "37", EmulationMinor: "36"}, emulates: "1.36"},
		{server: apiversion.Info{Minor: "33", GitVersion: "v1.33.5+k3s1"}, fails: "is Kubernetes 1.33, and Headroom needs 1.34 or later"},
		{server: apiversion.Info{GitVersion: "latest"}, fails: `cannot read the API server's version "latest"`},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(test.server) }))
		t.Cleanup(server.Close)
		command := &cobra.Command{}
		command.SetContext(t.Context())
		emulates := command.Flags().String(emulationFlag, "", "")
		err := followServer(command, &rest.Config{Host: server.URL})
		if *emulates != test.emulates || (err != nil) != (test.fails != "") || err != nil && !strings.Contains(err.Error(), test.fails) {
			t.Errorf("%#v: emulates %q with error %v", test.server, *emulates, err)
		}
	}
}

func TestPodGroupsAreTurnedOnWhereServedDespiteAFailedRequest(t *testing.T) {
	for given, want := range map[string]string{"": "GenericWorkload=true", "GenericWorkload=false": "GenericWorkload=false"} {
		var asked atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if asked.Add(1) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			_, _ = w.Write([]byte(`{"resources": [{"name": "podgroups"}]}`))
		}))
		t.Cleanup(server.Close)
		command := &cobra.Command{}
		command.SetContext(t.Context())
		gates := command.Flags().String(gatesFlag, given, "")
		command.Flags().Lookup(gatesFlag).Changed = given != ""
		if err := followPodGroups(command, discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL})); err != nil || *gates != want {
			t.Errorf("given %q, the gates are %q: %v", given, *gates, err)
		}
	}
}
