package autoscalers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/record"
	cloudapi "k8s.io/cloud-provider/api"
	"k8s.io/klog/v2"
	testprovider "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/test"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/deletiontracker"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup/orchestrator"
	coretest "sigs.k8s.io/cluster-autoscaler/pkg/core/test"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/callbacks"
	processorstest "sigs.k8s.io/cluster-autoscaler/pkg/processors/test"
	"sigs.k8s.io/cluster-autoscaler/pkg/resourcequotas"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/annotations"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
)

// unneededFor stands for the 10 minutes that Cluster Autoscaler waits before it removes a node.
const unneededFor = 5 * time.Second

// TestClusterAutoscaler leaves every decision to Cluster Autoscaler's code, and supplies only the loop around it.
// Its own loop imports a module that these tests do without.
func TestClusterAutoscaler(t *testing.T) {
	e := harness.Own(t, cluster.Options{})
	factory := informers.NewSharedInformerFactory(e.Cluster.Client, 0)
	listers := kubeutil.NewListerRegistryWithDefaultListers(factory)
	factory.Start(e.Ctx.Done())
	factory.WaitForCacheSync(e.Ctx.Done())
	play(t, e, autoscaler{name: configv1.ClusterAutoscaler, rights: []string{"placeholders.yaml"}, quiet: 3 * unneededFor, manage: func(p *pool) {
		group, err := newNodeGroup(p, listers)
		p.Must(err)
		p.run(func(ctx context.Context) error {
			return wait.PollUntilContextCancel(klog.NewContext(ctx, klog.Logger{}), time.Second, true,
				func(ctx context.Context) (bool, error) { return false, group.runOnce(ctx) })
		})
	}})
}

// nodeGroup is a Cluster Autoscaler that manages one pool.
type nodeGroup struct {
	*pool
	ca           cacontext.AutoscalingContext
	provider     *testprovider.TestCloudProvider
	processors   *processors.AutoscalingProcessors
	state        *clusterstate.ClusterStateRegistry
	orchestrator *orchestrator.ScaleUpOrchestrator
	// unneeded has the time since when each node could be removed.
	unneeded map[string]time.Time
}

func newNodeGroup(p *pool, listers kubeutil.ListerRegistry) (*nodeGroup, error) {
	g := &nodeGroup{pool: p, orchestrator: orchestrator.New()}
	g.provider = testprovider.NewTestCloudProviderBuilder().WithOnScaleUp(func(_ string, increase int) error {
		for range increase {
			p.boot(fmt.Sprintf("%s-new-%d", p.Namespace, p.launched.Add(1)))
		}
		return nil
	}).Build()
	g.provider.AddNodeGroup(p.Namespace, 1, 20, 1)

	settings := config.AutoscalingOptions{
		EstimatorName: estimator.BinpackingEstimatorName, MaxNodeGroupBinpackingDuration: time.Minute, ExpendablePodsPriorityCutoff: -10,
		NodeGroupDefaults: config.NodeGroupAutoscalingOptions{MaxNodeProvisionTime: 15 * time.Minute, MaxNodeStartupTime: 15 * time.Minute},
	}
	all, templates := processorstest.NewTestProcessors(settings)
	var err error
	g.ca, err = coretest.NewScaleTestAutoscalingContext(settings, p.Cluster.Client, listers, g.provider, callbacks.NewTestProcessorCallbacks(), nil, templates)
	if err != nil {
		return nil, err
	}
	g.processors, g.ca.Recorder = all, &record.FakeRecorder{} // This one never fills up.
	g.ca.ScaleDownActuator = idleActuator{}
	g.state = clusterstate.NewNotifiedClusterStateRegistry(g.provider, g.ca.LogRecorder, coretest.NewBackoff(), all.NodeGroupConfigProcessor, templates,
		clusterstate.WithScaleStateNotifier(all.ScaleStateNotifier),
		clusterstate.WithConfig(clusterstate.ClusterStateRegistryConfig{MaxTotalUnreadyPercentage: 45, OkTotalUnreadyCount: 3}))
	estimators, err := estimator.NewEstimatorBuilder(settings.EstimatorName, estimator.NewThresholdBasedEstimationLimiter(nil), estimator.NewDecreasingPodOrderer(), nil, false)
	g.orchestrator.Initialize(&g.ca, all, g.state, estimators, taints.TaintConfig{}, resourcequotas.NewTrackerFactory(resourcequotas.TrackerOptions{
		QuotaProvider: resourcequotas.NewCloudQuotasProvider(g.provider), CustomResourcesProcessor: all.CustomResourcesProcessor,
	}))
	return g, err
}

// idleActuator never has a removal in progress, since scaleDown removes a node in one step.
type idleActuator struct{ scaledown.Actuator }

func (idleActuator) CheckStatus() scaledown.ActuationStatus {
	return deletiontracker.NewNodeDeletionTracker(0)
}

// members returns the pool's nodes, once the cloud has given them their labels.
func (g *nodeGroup) members() (members []*v1.Node, err error) {
	nodes, err := g.ca.AllNodeLister().List()
	for _, node := range nodes {
		uninitialised := slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == cloudapi.TaintExternalCloudProvider })
		if node.Labels[harness.NodeLabel] == g.Namespace && !uninitialised {
			node = node.DeepCopy()
			node.Spec.ProviderID = node.Name
			g.provider.AddNode(g.Namespace, node)
			members = append(members, node)
		}
	}
	return members, err
}

// runOnce takes the steps of Cluster Autoscaler's loop, in its order.
func (g *nodeGroup) runOnce(ctx context.Context) error {
	now, snapshot := time.Now(), g.ca.ClusterSnapshot
	nodes, nodesErr := g.members()
	all, podsErr := g.ca.AllPodLister().List()
	if err := errors.Join(nodesErr, podsErr); err != nil {
		return err
	}
	pods := kubeutil.ArrangePodsBySchedulability(all, nil)
	if err := snapshot.SetClusterState(ctx, nodes, pods.Scheduled, nil, nil); err != nil {
		return err
	}
	// A node serves as a template only after its first minute, which the test skips.
	if err := g.ca.TemplateNodeInfoRegistry.Recompute(ctx, &g.ca, nodes, nil, taints.TaintConfig{}, now.Add(time.Minute)); err != nil {
		return err
	}
	templates := g.ca.TemplateNodeInfoRegistry.GetNodeInfos()
	if templates[g.Namespace] == nil {
		return nil // The informer has yet to show the first node.
	}
	if err := g.state.UpdateNodes(ctx, nodes, now); err != nil {
		return err
	}
	upcoming, registered := g.state.GetUpcomingNodes(ctx)
	for i := range upcoming[g.Namespace] {
		node, err := simulator.SanitizedNodeInfo(ctx, templates[g.Namespace], fmt.Sprint("upcoming-", i))
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&node.Node().ObjectMeta, annotations.NodeUpcomingAnnotation, "true")
		if err := snapshot.AddNodeInfo(node); err != nil {
			return err
		}
	}
	for _, name := range registered[g.Namespace] {
		if err := snapshot.RemoveNodeInfo(ctx, name); err != nil {
			return err
		}
	}
	nodes = slices.DeleteFunc(nodes, func(node *v1.Node) bool { return slices.Contains(registered[g.Namespace], node.Name) })

	unhelped, err := g.processors.PodListProcessor.Process(ctx, &g.ca, pods.Unschedulable)
	if err != nil {
		return err
	}
	if len(unhelped) > 0 {
		if _, err := g.orchestrator.ScaleUp(ctx, unhelped, nodes, nil, templates, false); err != nil {
			return err
		}
	}
	return g.scaleDown(ctx, nodes, now)
}

// scaleDown considers every node, however full, and removes at most one.
func (g *nodeGroup) scaleDown(ctx context.Context, nodes []*v1.Node, now time.Time) error {
	destinations := map[string]bool{}
	for _, node := range nodes {
		destinations[node.Name] = true
	}
	removal := simulator.NewRemovalSimulator(g.ca.ListerRegistry, g.ca.ClusterSnapshot, options.NodeDeleteOptions{}, rules.Default(options.NodeDeleteOptions{}), false)
	before := g.unneeded
	g.unneeded = map[string]time.Time{}
	for _, node := range nodes {
		if removable, _ := removal.SimulateNodeRemoval(ctx, node.Name, destinations, now, g.ca.RemainingPdbTracker); removable == nil {
			continue
		}
		since, known := before[node.Name]
		if !known {
			since = now
		}
		if g.unneeded[node.Name] = since; now.Sub(since) >= unneededFor {
			g.provider.DeleteNode(node)
			g.provider.GetNodeGroup(g.Namespace).(*testprovider.TestNodeGroup).SetTargetSize(int(1 + g.launched.Load() - g.removed.Add(1)))
			clear(g.unneeded)
			return g.shutDown(ctx, node.Name)
		}
	}
	return nil
}
