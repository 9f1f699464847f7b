package uninstall

import (
	"context"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/installed"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/leader"
)

// search is one look for what depends on Headroom.
type search struct {
	*source.Cluster
	// profiles are the scheduler names that no one would serve without Headroom.
	profiles sets.Set[string]
}

// dependents returns them in the order in which to deal with them: first whatever makes more pods.
func dependents(ctx context.Context, c *source.Cluster) []answer.Dependent {
	lease := func(name string) *coordinationv1.Lease {
		lease, _ := source.Get(ctx, c, source.Read{Resource: "leases"}, c.CoordinationV1().Leases(metav1.NamespaceSystem).Get, name)
		return lease
	}
	own, stock := lease(names.SchedulerLease), lease(names.StockSchedulerLease)
	s := search{c, sets.New(names.Scheduler).Insert(configuredProfiles(ctx, c)...)}
	for _, profile := range slices.Concat(leader.LastProfiles(own), leader.LastProfiles(stock)) {
		s.profiles.Insert(profile.Name)
	}
	s.profiles.Delete(v1.DefaultSchedulerName)
	return slices.Concat(s.adoptedNamespaces(ctx), s.templates(ctx), s.pods(ctx), s.onlyScheduler(ctx, own, stock))
}

// configuredProfiles covers a scheduler that is down, or too old to publish its profiles.
func configuredProfiles(ctx context.Context, c *source.Cluster) (profiles []string) {
	options := installed.Select(installed.Scheduler)
	options.FieldSelector = "metadata.name=headroom-scheduler"
	source.Each(ctx, c, source.Read{Resource: "configmaps"}, c.CoreV1().ConfigMaps("").List, options, func(file *v1.ConfigMap) {
		var config struct {
			Profiles []struct {
				SchedulerName string `json:"schedulerName"`
			} `json:"profiles"`
		}
		_ = yaml.Unmarshal([]byte(file.Data["config.yaml"]), &config) // No scheduler runs with a file that does not parse.
		for _, profile := range config.Profiles {
			if profile.SchedulerName != "" {
				profiles = append(profiles, profile.SchedulerName)
			}
		}
	})
	return profiles
}

func (s search) adoptedNamespaces(ctx context.Context) (found []answer.Dependent) {
	adopted := metav1.ListOptions{LabelSelector: names.AdoptLabel + "=true"}
	source.Each(ctx, s.Cluster, source.Read{Resource: "namespaces"}, s.CoreV1().Namespaces().List, adopted, func(namespace *v1.Namespace) {
		if namespace.DeletionTimestamp == nil {
			found = append(found, answer.Dependent{
				Object: answer.Ref{Kind: "Namespace", Name: namespace.Name}, Cause: answer.DependsByAdoption,
				Summary: "It is labelled to give its new pods to Headroom.",
				Steps: []answer.Step{{
					Text: "Remove the label. Running pods stay.", Command: s.Kubectl("", "label", "namespace", namespace.Name, names.AdoptLabel+"-"),
				}},
			})
		}
	})
	return found
}

// onlyScheduler finds where Headroom stands in for the stock scheduler.
func (s search) onlyScheduler(ctx context.Context, own, stock *coordinationv1.Lease) (found []answer.Dependent) {
	add := func(object answer.Ref, summary, remedy string) {
		found = append(found, answer.Dependent{Object: object, Cause: answer.DependsAsOnlyScheduler, Summary: summary, Steps: []answer.Step{{Text: remedy}}})
	}
	source.Each(ctx, s.Cluster, source.Read{Resource: "pods"}, s.CoreV1().Pods(metav1.NamespaceSystem).List, installed.Select(installed.Scheduler), func(pod *v1.Pod) {
		if kubelettypes.IsMirrorPod(pod) {
			add(answer.PodRef(pod), "Headroom runs as a static pod, which only its node can remove.",
				"On "+pod.Spec.NodeName+", put kube-scheduler.yaml back in the place of headroom-scheduler.yaml in /etc/kubernetes/manifests, "+
					"and delete /etc/kubernetes/headroom-config.yaml.")
		}
	})
	held := func(lease *coordinationv1.Lease) bool { return lease != nil && leader.Held(lease, s.Now) }
	servesDefault := func(lease *coordinationv1.Lease) bool {
		return held(lease) && slices.ContainsFunc(leader.Profiles(lease), func(p admission.Profile) bool { return p.Name == v1.DefaultSchedulerName })
	}
	lease := own
	if held(stock) {
		lease = stock
	}
	if len(found) == 0 && servesDefault(lease) {
		add(answer.Ref{Group: coordinationv1.GroupName, Kind: "Lease", Namespace: lease.Namespace, Name: lease.Name},
			"Headroom serves "+v1.DefaultSchedulerName+", and no other scheduler is seen to.", "Start the stock scheduler, and let it take its Lease.")
	}
	return found
}
