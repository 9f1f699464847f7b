package rollout

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/test/objects"
)

// brief is a forecast in the few words that the tables compare.
func brief(f Forecast) string {
	words := []string{string(f.Outcome)}
	if f.AtMost {
		words = append(words, "up to")
	}
	if f.Lost > 0 {
		words = append(words, fmt.Sprint(f.Lost))
	}
	if f.Outcome == Loses && !f.Avoidable {
		words = append(words, "unavoidably")
	}
	for _, s := range f.Shortages {
		words = append(words, fmt.Sprintf("%s:%s=%s", s.Quota, s.Resource, &s.Least))
	}
	if len(f.Obstacles) > 0 {
		words = append(words, "forbidden")
	}
	return strings.Join(words, " ")
}

type changes map[string]struct {
	before, after *workload.Workload
	world         *world
	want          string
}

func (cases changes) check(t *testing.T) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			if f := Change(tc.before, tc.after, tc.world.State); brief(f) != tc.want {
				t.Errorf("got %q, want %q\n%v", brief(f), tc.want, f)
			}
		})
	}
}

func pending(pod *v1.Pod) { pod.Status.Phase = v1.PodPending }

func TestDeployment(t *testing.T) {
	d := func(replicas int32, spec v1.PodSpec) *workload.Workload {
		return deployment(replicas, spec, "25%", "25%")
	}
	three, four, grown := d(3, cpus(1)), d(4, cpus(1)), d(4, cpus(3))
	paused := deployment(4, cpus(3), "paused", "")
	stuck := func() *world { return new(world).run(four, 0, 3).run(grown, 0, 0).limit("limits.cpu=4") }
	changes{
		"three replicas cannot surge in a full quota": {three, d(3, newImage(cpus(1))), settled(three).limit("limits.cpu=3"), "Stalls q1:limits.cpu=4"},
		"four step through a full quota":              {four, d(4, newImage(cpus(1))), settled(four).limit("limits.cpu=4"), "Finishes"},
		"larger pods cost the unavailable one":        {four, grown, settled(four).limit("limits.cpu=4"), "Loses 1 q1:limits.cpu=12"},
		"Recreate brings back what fits": {
			four, deployment(4, cpus(3), "recreate", ""), settled(four).limit("limits.cpu=7"), "Loses 2 q1:limits.cpu=12",
		},
		"no surge and a percentage that rounds to none means one": {
			three, deployment(3, cpus(9), "0", "10%"), settled(three).limit("limits.cpu=4"), "Loses 1 q1:limits.cpu=27",
		},
		"a lowered quota strands even a new image": {four, d(4, newImage(cpus(1))), settled(four).limit("limits.cpu=2"), "Loses 1 q1:limits.cpu=4"},
		"an edit while paused starts nothing":      {four, paused, settled(four).limit("limits.cpu=4"), "Finishes"},
		"resuming does":                            {paused, grown, settled(four).limit("limits.cpu=4"), "Loses 1 q1:limits.cpu=12"},
		"a stuck rollout is rolled back":           {grown, four, stuck(), "Finishes"},
		"another bad template loses no more":       {grown, d(4, cpus(2)), stuck(), "Stalls q1:limits.cpu=8"},
		"more unavailable pods would be lost":      {grown, deployment(4, cpus(3), "1", "4"), stuck(), "Loses 2 q1:limits.cpu=12"},
		"a stuck workload that does not change":    {grown, grown, stuck(), "Finishes"},
		"a scale-down over quota":                  {four, three, settled(four).limit("limits.cpu=1"), "Finishes"},
		"a scale-down pays for larger pods":        {four, deployment(2, cpus(2), "1", "1"), settled(four).limit("limits.cpu=4"), "Finishes"},
		"a scale-up falls short":                   {three, d(9, cpus(1)), settled(three).limit("limits.cpu=4"), "Stalls q1:limits.cpu=9"},
		"a new workload falls short":               {nil, four, new(world).limit("pods=3"), "Stalls q1:pods=4"},
		"pods that never ran are no loss": {
			four, deployment(4, cpus(9), "recreate", ""), new(world).run(four, 0, 4, pending).limit("limits.cpu=4"), "Stalls q1:limits.cpu=36",
		},
		"a rollback that loses pods is let through": {
			four, deployment(4, cpus(3), "recreate", ""), new(world).run(grown, 0, 1).run(four, 0, 3).limit("limits.cpu=6"),
			"Loses 2 unavoidably q1:limits.cpu=12",
		},
		"the most replicas there can be": {
			three, d(math.MaxInt32, newImage(cpus(1))), settled(three).limit("pods=2000000000"), "Stalls q1:pods=2147483647",
		},
	}.check(t)
}

func TestStatefulSet(t *testing.T) {
	one, three := statefulSet(1, cpus(1)), statefulSet(3, cpus(1))
	onDelete := func(s *appsv1.StatefulSetSpec) {
		s.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
	}
	parallel := func(s *appsv1.StatefulSetSpec) { s.PodManagementPolicy = appsv1.ParallelPodManagement }
	disk := func(s *appsv1.StatefulSetSpec) {
		s.VolumeClaimTemplates = []v1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: "data"},
			Spec:       v1.PersistentVolumeClaimSpec{Resources: v1.VolumeResourceRequirements{Requests: objects.Resources("storage=10Gi")}},
		}}
	}
	claims := func(names ...string) *world {
		return settled(one).limit("requests.storage=30Gi").with(func(w *world) {
			w.Claims, w.Quotas[0].Status.Used = slices.Values(names), objects.Resources(fmt.Sprintf("requests.storage=%dGi", 10*len(names)))
		})
	}
	canary := statefulSet(3, cpus(2), partition(2))
	changes{
		"the database":         {one, statefulSet(1, cpus(4)), settled(one).limit("limits.cpu=2"), "Loses 1 q1:limits.cpu=4"},
		"exactly enough":       {one, statefulSet(1, cpus(2)), settled(one).limit("limits.cpu=2"), "Finishes"},
		"stuck on the last":    {three, statefulSet(3, cpus(2)), settled(three).limit("limits.cpu=5"), "Loses 1 q1:limits.cpu=6"},
		"OnDelete":             {one, statefulSet(1, cpus(4), onDelete), settled(one).limit("limits.cpu=2"), "Loses 1 q1:limits.cpu=4"},
		"a canary fits":        {three, canary, settled(three).limit("limits.cpu=4"), "Finishes"},
		"a partition past all": {three, statefulSet(3, cpus(9), partition(3)), settled(three).limit("limits.cpu=4"), "Finishes"},
		"lowering the partition": {
			canary, statefulSet(3, cpus(2)), new(world).run(three, 0, 2).run(canary, 2, 3).limit("limits.cpu=4"), "Loses 1 q1:limits.cpu=6",
		},
		"a batch is deleted whole": {three, statefulSet(3, cpus(9), unavailable("2")), settled(three).limit("limits.cpu=4"), "Loses 2 q1:limits.cpu=27"},
		"in parallel, timing decides": {
			three, statefulSet(3, cpus(2), unavailable("2"), parallel), settled(three).limit("limits.cpu=4"), "Loses up to 2 q1:limits.cpu=6",
		},
		"a missing pod blocks the rollout before any is deleted": {
			one, statefulSet(2, cpus(4)), settled(one).limit("limits.cpu=2"), "Stalls q1:limits.cpu=8",
		},
		"the scale-down that then unblocks it": {
			statefulSet(2, cpus(4)), statefulSet(1, cpus(4)), settled(one).limit("limits.cpu=2"), "Loses 1 unavoidably q1:limits.cpu=4",
		},
		"reverting heals a lost pod": {statefulSet(1, cpus(4)), one, new(world).limit("limits.cpu=2"), "Finishes"},
		"new claims":                 {statefulSet(1, cpus(1), disk), statefulSet(4, cpus(1), disk), claims("data-app-0"), "Stalls q1:requests.storage=40Gi"},
		"claims that are left over cost nothing": {
			statefulSet(1, cpus(1), disk), statefulSet(3, cpus(1), disk), claims("data-app-0", "data-app-2"), "Finishes",
		},
		"a hole between running pods has its claim, and the pods past them do not": {
			statefulSet(3, cpus(1), disk), statefulSet(5, cpus(1), disk),
			claims("data-app-0", "data-app-1", "data-app-2").run(one, 2, 3), "Stalls q1:requests.storage=50Gi",
		},
		"a scale-down takes only the ordinals past its end": {three, statefulSet(2, cpus(2)), settled(three).limit("limits.cpu=3"), "Loses 1 q1:limits.cpu=4"},
		"another set's claims do": {
			statefulSet(1, cpus(1), disk), statefulSet(3, cpus(1), disk), claims("data-app-0", "data-app-b-2"), "Stalls q1:requests.storage=40Gi",
		},
		"the most replicas there can be": {one, statefulSet(math.MaxInt32, cpus(1)), settled(one).limit("pods=5"), "Stalls q1:pods=2147483647"},
	}.check(t)
}

func TestDaemonSet(t *testing.T) {
	old := daemonSet(cpus(1), "0", "1")
	on := func(pods, nodes int) *world { return new(world).run(old, 0, pods).nodes(nodes) }
	taintLast := func(w *world) { w.Nodes[3].Spec.Taints = []v1.Taint{{Key: "gpu", Effect: v1.TaintEffectNoSchedule}} }
	tolerant := cpus(1)
	tolerant.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
	changes{
		"it deletes first":          {old, daemonSet(cpus(2), "0", "1"), on(3, 3).limit("limits.cpu=5"), "Loses 1 q1:limits.cpu=6"},
		"a percentage rounds up":    {old, daemonSet(cpus(9), "0", "34%"), on(3, 3).limit("limits.cpu=3"), "Loses up to 2 q1:limits.cpu=27"},
		"a surge loses nothing":     {old, daemonSet(newImage(cpus(1)), "1", "0"), on(3, 3).limit("limits.cpu=3"), "Stalls q1:limits.cpu=4"},
		"a tainted node is no cost": {old, daemonSet(newImage(cpus(1)), "0", "1"), on(3, 4).with(taintLast).limit("limits.cpu=3"), "Finishes"},
		"until it is tolerated":     {old, daemonSet(tolerant, "0", "1"), on(3, 4).with(taintLast).limit("limits.cpu=3"), "Stalls q1:limits.cpu=4"},
		"with no nodes to go by":    {old, daemonSet(cpus(2), "0", "1"), on(3, 0).limit("limits.cpu=5"), "Loses 1 q1:limits.cpu=6"},
		"a new one":                 {nil, old, on(0, 3).limit("pods=2"), "Stalls q1:pods=3"},
	}.check(t)
}

func TestJob(t *testing.T) {
	suspended, short := objects.Job("app", 5, cpus(1)), objects.Job("app", 5, cpus(1))
	suspended.Spec.Suspend, short.Spec.Completions = new(true), new(int32(3))
	job, limited := read(objects.Job("app", 5, cpus(1))), new(world).limit("pods=3")
	changes{
		"its parallelism does not fit":   {nil, job, limited, "Stalls q1:pods=5"},
		"it needs fewer pods than that":  {nil, read(short), limited, "Finishes"},
		"it is suspended":                {nil, read(suspended), limited, "Finishes"},
		"it is resumed":                  {read(suspended), job, limited, "Stalls q1:pods=5"},
		"its own pods count towards it":  {read(short), job, new(world).run(job, 0, 3).limit("pods=5"), "Finishes"},
		"without limits everything fits": {nil, job, new(world), "Finishes"},
	}.check(t)
}

func TestCosts(t *testing.T) {
	one := statefulSet(1, cpus(1))
	of := func(resources string) *workload.Workload {
		return statefulSet(1, objects.Spec(objects.Guaranteed(resources)))
	}
	proxy := objects.Sidecar("proxy", objects.Guaranteed("cpu=1"))
	inject := func(pod *v1.Pod) { pod.Spec.InitContainers = []v1.Container{proxy} }
	withProxy, bareInit, scratch := cpus(1), cpus(1), cpus(1)
	withProxy.InitContainers, bareInit.InitContainers = []v1.Container{proxy}, []v1.Container{{Name: "setup"}}
	scratch.Volumes = []v1.Volume{{Name: "tmp", VolumeSource: v1.VolumeSource{Ephemeral: &v1.EphemeralVolumeSource{
		VolumeClaimTemplate: &v1.PersistentVolumeClaimTemplate{},
	}}}}
	bestEffort := statefulSet(1, objects.Spec(v1.Container{}))
	other := statefulSet(1, cpus(3))
	other.UID = "other"
	deleted := func(pod *v1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }
	tenth := deployment(10, objects.Spec(objects.Guaranteed("memory=0.1Gi")), "recreate", "")
	changes{
		"an injected sidecar returns": {one, of("cpu=2"), new(world).run(one, 0, 1, inject).limit("limits.cpu=2"), "Loses 1 q1:limits.cpu=3"},
		"a removed one does not":      {statefulSet(1, withProxy), of("cpu=2"), settled(statefulSet(1, withProxy)).limit("limits.cpu=2"), "Finishes"},
		"a container lacks a limit":   {one, statefulSet(1, bareInit), settled(one).limit("limits.cpu=4"), "Loses 1 forbidden"},
		"hugepages and devices": {
			one, of("hugepages-1Gi=2Gi example.com/nic=2"), settled(one).limit("hugepages-1Gi=1Gi").limit("requests.example.com/nic=1"),
			"Loses 1 q1:hugepages-1Gi=2Gi q2:requests.example.com/nic=2",
		},
		"an ephemeral volume's claim": {one, statefulSet(1, scratch), settled(one).limit("persistentvolumeclaims=0"), "Loses 1 q1:persistentvolumeclaims=1"},
		"an old pod frees nothing in a scope that it is not in": {
			bestEffort, one, settled(bestEffort).run(other, 0, 1).limit("pods=1", v1.ResourceQuotaScopeNotBestEffort), "Loses 1 q1:pods=2",
		},
		"a quota of another scope":         {one, of("cpu=4"), settled(one).limit("limits.cpu=1", v1.ResourceQuotaScopeTerminating), "Finishes"},
		"another workload's pod stays":     {one, of("cpu=4"), settled(one).run(other, 0, 1).limit("limits.cpu=4"), "Loses 1 q1:limits.cpu=7"},
		"unless it is terminating":         {one, of("cpu=4"), settled(one).run(other, 0, 1, deleted).limit("limits.cpu=4"), "Finishes"},
		"fractions of a byte add up right": {nil, tenth, new(world).limit("limits.memory=1Gi"), "Finishes"},
		"a quota too large for millibytes": {one, of("memory=3Ei"), settled(one).limit("limits.memory=2Ei"), "Loses 1 q1:limits.memory=3Ei"},
		"a raised spec.hard counts at once": {
			one, of("cpu=4"), settled(one).limit("limits.cpu=2").with(func(w *world) { w.Quotas[0].Spec.Hard = objects.Resources("limits.cpu=4") }), "Finishes",
		},
		"a quota that is not counted yet": {
			one, of("cpu=4"), settled(one).limit("limits.cpu=2").with(func(w *world) { w.Quotas[0].Status = v1.ResourceQuotaStatus{} }), "Finishes",
		},
	}.check(t)
}

func TestRevisionsCount(t *testing.T) {
	// counted gives the last quota the use of the revisions so far.
	counted := func(w *world) {
		q := w.Quotas[len(w.Quotas)-1]
		for name := range q.Spec.Hard {
			q.Status.Used[name] = *resource.NewQuantity(int64(len(w.Revisions)), resource.DecimalSI)
		}
	}
	sets := func(w *world, hard string) *world { return w.limit("count/replicasets.apps=" + hard).with(counted) }
	revisions := func(w *world) *world { return w.limit("count/controllerrevisions.apps=1").with(counted) }
	recreate := func(replicas int32, spec v1.PodSpec) *workload.Workload {
		return deployment(replicas, spec, "recreate", "")
	}
	old, next, rolling := recreate(2, cpus(1)), recreate(2, cpus(2)), deployment(2, cpus(9), "1", "1")
	db, daemon := statefulSet(1, cpus(1)), daemonSet(cpus(1), "0", "1")
	const short = " q1:count/replicasets.apps=2"
	changes{
		"Recreate deletes before it creates its ReplicaSet": {old, next, sets(settled(old), "1"), "Loses 2" + short},
		"so does resuming":                         {deployment(2, cpus(2), "paused", ""), next, sets(settled(old), "1"), "Loses 2" + short},
		"room for one more is enough":              {old, next, sets(settled(old), "2"), "Finishes"},
		"an earlier template has its ReplicaSet":   {old, next, sets(settled(old).run(next, 0, 0), "2"), "Finishes"},
		"a scale-up needs none":                    {old, recreate(3, cpus(1)), sets(settled(old), "1"), "Finishes"},
		"a rolling update stops before it deletes": {old, rolling, sets(settled(old), "1").limit("limits.cpu=2"), "Stalls" + short + " q2:limits.cpu=18"},
		"a new Deployment":                         {nil, old, sets(new(world), "0"), "Stalls q1:count/replicasets.apps=1"},
		"a quota with a scope counts none": {
			old, next, settled(old).limit("count/replicasets.apps=1", v1.ResourceQuotaScopeNotBestEffort).with(counted), "Finishes",
		},
		"a StatefulSet stalls": {db, statefulSet(1, cpus(2)), revisions(settled(db)), "Stalls q1:count/controllerrevisions.apps=2"},
		"a DaemonSet stalls":   {daemon, daemonSet(cpus(2), "0", "1"), revisions(new(world).run(daemon, 0, 2)), "Stalls q1:count/controllerrevisions.apps=2"},
		"revisions that could not be read are not missing": {
			db, statefulSet(2, cpus(1)), revisions(settled(db)).with(func(w *world) { w.Revisions = nil }), "Finishes",
		},
	}.check(t)
}

func TestDeviceClaimsCount(t *testing.T) {
	const devices = "gpu.deviceclass.resource.k8s.io/devices"
	claiming := func(template string) *workload.Workload {
		spec := cpus(1)
		spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpus", ResourceClaimTemplateName: &template}}
		return statefulSet(1, spec)
	}
	// using is a world whose one pod has two devices.
	using := func(of *workload.Workload) *world {
		return settled(of).limit(devices + "=2").with(func(w *world) {
			w.Quotas[0].Status.Used = w.Quotas[0].Spec.Hard
			for name, count := range map[string]int64{"one": 1, "two": 2, "three": 3} {
				template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: name}}
				template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Exactly: &resourcev1.ExactDeviceRequest{
					DeviceClassName: "gpu", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count,
				}}}
				w.DeviceTemplates = append(w.DeviceTemplates, template)
			}
		})
	}
	two, gone := claiming("two"), claiming("deleted")
	changes{
		"more devices":                                {two, claiming("three"), using(two), "Loses 1 q1:" + devices + "=3"},
		"the old claim is freed":                      {two, claiming("one"), using(two), "Finishes"},
		"an old claim of unknown size proves nothing": {gone, claiming("one"), using(gone), "Loses 1 unavoidably q1:" + devices + "=3"},
	}.check(t)
}

func TestMutatedPods(t *testing.T) {
	bare, large := statefulSet(1, objects.Spec(v1.Container{})), statefulSet(1, cpus(4))
	shrink := func(pod *v1.Pod) { pod.Spec.Containers[0].Resources = cpus(1).Containers[0].Resources }
	resized := func(pod *v1.Pod) { pod.Generation = 2 }
	mutated := func(of *workload.Workload, edits ...func(*v1.Pod)) *world {
		return new(world).run(of, 0, 1, edits...).limit("limits.cpu=2")
	}
	changes{
		"a supplied value is supplied again":      {bare, statefulSet(1, newImage(objects.Spec(v1.Container{}))), mutated(bare, shrink), "Finishes"},
		"unless the template now has one":         {bare, large, mutated(bare, shrink), "Loses 1 q1:limits.cpu=4"},
		"an overridden value is overridden again": {large, statefulSet(1, newImage(cpus(4))), mutated(large, shrink), "Finishes"},
		"a resize is not repeated":                {large, statefulSet(1, newImage(cpus(4))), mutated(large, shrink, resized), "Loses 1 q1:limits.cpu=4"},
		"the API server's word comes first": {
			bare, large, mutated(bare, shrink).with(func(w *world) { w.NextPod = &v1.Pod{Spec: cpus(3)} }), "Loses 1 q1:limits.cpu=3",
		},
	}.check(t)
}

func TestRestartAndAhead(t *testing.T) {
	web := deployment(3, cpus(1), "25%", "25%")
	single := deployment(1, cpus(1), "25%", "25%")
	full, short := settled(web).limit("limits.cpu=3").State, new(world).run(web, 0, 2).limit("limits.cpu=2").State
	for _, tc := range []struct {
		got  Forecast
		want string
	}{
		{Ahead(web, full), "Deployment app fits its quota"},
		{Restart(web, full), "Deployment app would stall with 0 of 3 pods updated, losing none: " +
			"quota q1 has too little limits.cpu (hard 3, used 3, each new pod 1): the least that would do is 4"},
		{Restart(single, settled(single).limit("pods=1").State), "Deployment app would stall with its only pod not updated, and not lose it: " +
			"quota q1 has too little pods (hard 1, used 1, each new pod 1): the least that would do is 2"},
		{Ahead(single, new(world).limit("pods=0").State), "Deployment app would stall without the one pod it wants: " +
			"quota q1 has too little pods (hard 0, used 0, each new pod 1): the least that would do is 1"},
		{Ahead(web, short), "Deployment app would stall with 2 of the 3 pods it wants: " +
			"quota q1 has too little limits.cpu (hard 2, used 2, each new pod 1): the least that would do is 3"},
	} {
		if tc.got.String() != tc.want {
			t.Errorf("got  %v\nwant %s", tc.got, tc.want)
		}
	}
}

func TestTokenNamesOneUpdate(t *testing.T) {
	restarted := func(at string) *workload.Workload {
		w := statefulSet(1, cpus(4))
		w.Template.Annotations = map[string]string{"kubectl.kubernetes.io/restartedAt": at}
		return w
	}
	before := statefulSet(1, cpus(1))
	token := workload.Token(before, restarted("noon"))
	if workload.Token(before, restarted("one")) != token {
		t.Error("trying again changes the token")
	}
	if workload.Token(before, statefulSet(1, cpus(5))) == token || workload.Token(restarted("noon"), restarted("one")) == token {
		t.Error("the token fits another update")
	}
}
