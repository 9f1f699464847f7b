package source

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/leader"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func open(t *testing.T, server *apistub.Server) *Cluster {
	t.Helper()
	c, err := New(server.Config(), Options{Namespace: apistub.Namespace, Now: time.Now(), Mapper: server.Mapper()})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func missing(c *Cluster) (resources []string) {
	for _, gap := range c.Header("").Missing {
		resources = append(resources, gap.Resource)
	}
	return resources
}

func TestACensusSumsThePodsThatItDoesNotKeep(t *testing.T) {
	running := func(name, requests string) *v1.Pod {
		return apistub.Running(apistub.Pod(name, objects.Burstable(requests)), "a")
	}
	nominee := apistub.Pod("nominee")
	nominee.Status.NominatedNodeName = "a"
	c := open(t, apistub.New(t, apistub.Node("a", "cpu=16"), running("kept", "cpu=1"), running("summed", "cpu=2"), running("too", "cpu=4"),
		apistub.Rejected(apistub.Pod("ended", objects.Burstable("cpu=8")), "a"), apistub.Pod("pending"), nominee))

	census := c.Census(t.Context(), Query{Keep: func(pod *v1.Pod, _ *v1.Node) bool { return pod.Name == "kept" }})
	if err := c.Err(); err != nil || !census.NodesKnown || !census.PodsKnown {
		t.Fatalf("the census is %+v: %v", census, err)
	}
	node := census.Nodes[0]
	if got := node.Admission().Requested(); len(node.Kept) != 1 || got[v1.ResourceCPU] != 7000 || got[v1.ResourcePods] != 3 {
		t.Errorf("it keeps %d pods, and counts %v", len(node.Kept), got)
	}
	if len(census.Nominees) != 1 || census.Nominees[0].Name != "nominee" {
		t.Errorf("the nominees are %v", census.Nominees)
	}
}

func TestAForbiddenReadIsAGapAndAFailedOneAnError(t *testing.T) {
	server := apistub.New(t, apistub.Node("a", "cpu=1"), apistub.Running(apistub.Pod("web"), "a"))
	server.Forbid("nodes")
	c := open(t, server)
	if census := c.Census(t.Context(), Query{}); c.Err() != nil || census.NodesKnown || len(census.Nodes) != 1 || !slices.Equal(missing(c), []string{"nodes"}) {
		t.Errorf("without nodes the census is %+v, lacks %v and fails with %v", census, missing(c), c.Err())
	}

	server.Fail("nodes", apierrors.NewInternalError(errors.New("etcd is down")))
	c, before := open(t, server), len(server.Requests("pods"))
	if c.Census(t.Context(), Query{}); c.Err() == nil || len(server.Requests("pods")) > before {
		t.Errorf("after a failure the error is %v, and the requests are %v", c.Err(), server.Requests("pods"))
	}
}

func TestOwnersAreFollowedOnceAndNotForEver(t *testing.T) {
	chain := func(length int, ring bool) (*apistub.Server, *v1.Pod) {
		server, pod := apistub.New(t), apistub.Pod("web")
		var links []*v1.ConfigMap
		for i := range length {
			links = append(links, &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("link-", i)}})
		}
		apistub.Own(links[0], pod)
		for i, link := range links {
			if i+1 < length || ring {
				apistub.Own(links[(i+1)%length], link)
			}
			server.Add(link)
		}
		return server, pod
	}
	for name, tc := range map[string]struct {
		length int
		ring   bool
		want   int
	}{"a chain": {3, false, 3}, "a ring": {3, true, 3}, "a very long chain": {100, false, longestChain}} {
		server, pod := chain(tc.length, tc.ring)
		c := open(t, server)
		c.Owners(t.Context(), pod)
		if got, asked := len(c.Owners(t.Context(), pod)), len(server.Requests("configmaps")); got != tc.want || asked != tc.want {
			t.Errorf("%s: %d owners after %d requests, want %d", name, got, asked, tc.want)
		}
	}
}

func TestAnOwnerThatMayNotBeReadIsStillNamed(t *testing.T) {
	pod := apistub.Pod("web")
	apistub.Own(objects.StatefulSet("db", 1, objects.Spec()), pod)
	server := apistub.New(t)
	server.Forbid("statefulsets")
	c := open(t, server)
	if owner := c.TopOwner(t.Context(), pod); owner == nil || owner.String() != "statefulset/db" || len(missing(c)) != 1 {
		t.Errorf("the owner is %v, and the gaps are %v", owner, missing(c))
	}
}

func TestASimulationReadsOnlyWhatItsPodsNeed(t *testing.T) {
	lenient := admission.DefaultProfile(names.Scheduler)
	lenient.IgnoredByFit.Resources = []string{"example.com/licence"}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: names.SchedulerLease}}
	leader.SetProfiles(lease, []admission.Profile{lenient})
	plain, licensed, stateful := apistub.Pod("plain"), apistub.Pod("licensed", objects.Guaranteed("example.com/licence=1")), apistub.Pod("stateful")
	licensed.Spec.SchedulerName = names.Scheduler
	stateful.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}

	for pod, want := range map[*v1.Pod]struct {
		missing  []string
		complete bool
	}{plain: {nil, true}, licensed: {[]string{"deviceclasses"}, true}, stateful: {[]string{"persistentvolumeclaims"}, false}} {
		server := apistub.New(t, apistub.Node("a", "cpu=4"), lease)
		server.Forbid("persistentvolumeclaims", "deviceclasses", "resourceslices")
		c := open(t, server)
		s := c.Simulate(t.Context(), Scene{Pods: []*v1.Pod{pod}})
		if s == nil {
			t.Fatal(c.Err())
		}
		if node := s.Place(t.Context(), pod); node != "a" || s.Complete != want.complete || !slices.Equal(missing(c), want.missing) {
			t.Errorf("%s goes to %q; complete is %t, and the gaps are %v", pod.Name, node, s.Complete, missing(c))
		}
	}
}
