package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
	"headroom.internal/headroom/test/operators"
)

const postgres, ray, torch = "clusters.postgresql.cnpg.io", "rayclusters.ray.io", "pytorchjobs.kubeflow.org"

type all = []runtime.Object

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func manifestOf(t *testing.T, applied ...runtime.Object) string {
	var text strings.Builder
	for _, object := range applied {
		object = object.DeepCopyObject()
		if kinds, _, err := scheme.Scheme.ObjectKinds(object); err == nil {
			object.GetObjectKind().SetGroupVersionKind(kinds[0])
		}
		document, err := yaml.Marshal(object)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&text, "---\n%s", document)
	}
	return saved(t, text.String())
}

// smallCluster has two nodes of 4 CPUs, and a default StorageClass.
func smallCluster(t *testing.T, others ...runtime.Object) *apistub.Server {
	class := &storagev1.StorageClass{Provisioner: "disks.example.com",
		ObjectMeta: metav1.ObjectMeta{Name: "disk", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}}}
	class.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
	return apistub.New(t, append(slices.Clone(others), apistub.Node("a", "cpu=4"), apistub.Node("b", "cpu=4"), class)...)
}

// expect runs a command. A phrase that starts with ! must not be printed.
func expect(t *testing.T, server *apistub.Server, command string, code int, phrases ...string) {
	t.Helper()
	stdout, stderr, got := run(t, server.Kubeconfig(), strings.Fields(command)...)
	text := strings.Join(strings.Fields(stdout+stderr), " ")
	wrong := slices.DeleteFunc(slices.Clone(phrases), func(phrase string) bool {
		phrase, absent := strings.CutPrefix(phrase, "!")
		return strings.Contains(text, phrase) != absent
	})
	if got != code || len(wrong) > 0 {
		t.Errorf("exits %d, want %d, and is wrong about %q:\n%s%s", got, code, wrong, stdout, stderr)
	}
}

func sized(requests string) v1.PodSpec { return objects.Spec(objects.Burstable(requests)) }

// operatorsPod is a running pod of a custom resource.
func operatorsPod(owner *unstructured.Unstructured, name, node, container, resources string, labels map[string]string) *v1.Pod {
	c := objects.Guaranteed(resources)
	c.Name = container
	pod := apistub.Running(apistub.Pod(name, c), node)
	pod.Labels = labels
	apistub.Own(owner, pod)
	return pod
}

// livePostgres has a pod of 1 CPU on each of the nodes.
func livePostgres(t *testing.T, cpu string, nodes ...string) all {
	db := operators.Sample(t, postgres, `cpu: "1"`, "cpu: "+cpu)
	live := all{db}
	for _, node := range nodes {
		pod := operatorsPod(db, "db-"+node, node, "postgres", "cpu=1 memory=1Gi", map[string]string{"cnpg.io/cluster": "db", "cnpg.io/podRole": "instance"})
		pod.Spec.InitContainers = []v1.Container{{Name: "bootstrap-controller", Resources: pod.Spec.Containers[0].Resources}}
		live = append(live, pod)
	}
	return live
}

func TestFitsMeansThatAllWasJudged(t *testing.T) {
	parse := func(text string) runtime.Object { return operators.Parse(t, text) }
	web := objects.Deployment("web", 1, sized("cpu=2"))
	liveWeb := apistub.Deployed(objects.Deployment("web", 1, sized("cpu=2")), func(pod *v1.Pod) { apistub.Running(pod, "a") })
	hpa := func(least int) runtime.Object {
		return parse(fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
			spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: %d, maxReplicas: 20}}`, least))
	}
	liveHPA := &autoscalingv1.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv1.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, MinReplicas: new(int32(5)), MaxReplicas: 9}}
	livePod := func() *v1.Pod { return apistub.Running(apistub.Pod("solo", objects.Burstable("cpu=3")), "a") }
	injected := livePod()
	injected.Spec.Containers = slices.Insert(injected.Spec.Containers, 0, v1.Container{Name: "mesh"})
	job, jobsPod := objects.Job("once", 1, sized("cpu=3")), livePod()
	apistub.Own(job, jobsPod)
	suspended := objects.Job("later", 1, sized("cpu=400"))
	suspended.Spec.Suspend = new(true)
	kafka := parse("{apiVersion: kafka.strimzi.io/v1, kind: Kafka, metadata: {name: events}, spec: {kafka: {replicas: 3}}}")
	adopted := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: apistub.Namespace, Labels: map[string]string{names.AdoptLabel: "true"}}}
	windows := objects.Deployment("web", 1, sized("cpu=1"))
	windows.Spec.Template.Spec.OS, windows.Spec.Template.Spec.SchedulerName = &v1.PodOS{Name: v1.Windows}, ""
	linux := apistub.Node("c", "cpu=4")
	linux.Status.NodeInfo.OperatingSystem = "linux"
	windows.Spec.Template.Spec.NodeSelector = map[string]string{v1.LabelHostname: "c"}

	for name, tc := range map[string]struct {
		live, applied all
		code          int
		phrases       []string
	}{
		"a live pod as it is":            {all{injected}, all{objects.Pod("solo", sized("cpu=3"))}, 0, []string{"1 placed already", "!deleted first"}},
		"a live pod at 400 CPUs":         {all{livePod()}, all{objects.Pod("solo", sized("cpu=400"))}, 1, []string{"deleted first", "Insufficient cpu"}},
		"a live pod within its own room": {all{livePod(), apistub.Quota("q", "requests.cpu=4", "requests.cpu=3")}, all{objects.Pod("solo", sized("cpu=4"))}, 1, []string{"may not change the size", "Quota: not in the way"}},
		"a live pod beyond its quota":    {all{livePod(), apistub.Quota("q", "requests.cpu=3", "requests.cpu=3")}, all{objects.Pod("solo", sized("cpu=4"))}, 1, []string{"would do is 4"}},
		"a live Job at 400 CPUs":         {all{job, jobsPod}, all{objects.Job("once", 1, sized("cpu=400"))}, 1, nil},
		"a suspended Job":                {nil, all{suspended}, 1, []string{"as it would start"}},
		"CPUs that overflow":             {nil, all{objects.Pod("p", sized("cpu=1e16"))}, 1, []string{"more cpu than any node can have"}},
		"memory that overflows":          {nil, all{objects.Pod("p", sized("memory=100E"))}, 1, nil},
		"an overflow under a quota":      {all{apistub.Quota("q", "requests.cpu=3", "")}, all{objects.Pod("p", sized("cpu=1e16"))}, 1, []string{"too little requests.cpu"}},
		"an unknown kind":                {nil, all{web, kafka}, 2, []string{"web", "Not judged: kafka.kafka.strimzi.io/events"}},
		"an unknown kind beside a no":    {nil, all{objects.Pod("p", sized("cpu=5")), kafka}, 1, []string{"Not judged"}},
		"an unknown API":                 {nil, all{web, parse("{apiVersion: app/v1, kind: Deploy, metadata: {name: d}}")}, 2, []string{"the API app/v1 is not known"}},
		"kinds with no pods": {nil, all{web, parse("{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: m}}"),
			parse("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i}}")}, 0, []string{"Skipped"}},
		"an autoscaler in the file":        {nil, all{hpa(5), web}, 1, []string{"4 of 5 replicas", "keeps at least 5"}},
		"an autoscaler in the cluster":     {all{liveHPA}, all{web}, 1, []string{"4 of 5 replicas"}},
		"an autoscaler that is lowered":    {all{liveHPA}, all{web, hpa(2)}, 0, []string{"2 of 2 replicas"}},
		"an autoscaler of a live workload": {liveWeb, all{hpa(5)}, 1, []string{"4 of 5 replicas"}},
		"an autoscaler of nothing":         {nil, all{hpa(5)}, 2, []string{"which it scales"}},
		"the stock scheduler":              {all{linux}, all{windows}, 1, []string{"default-scheduler does not know"}},
		"an adopted namespace":             {all{linux, adopted}, all{windows}, 1, []string{"given to the scheduler headroom", "!default-scheduler"}},
		"a namespace adopted in the file":  {all{linux}, all{adopted, windows}, 1, []string{"given to the scheduler headroom", "!default-scheduler"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, smallCluster(t, tc.live...), "fit -f "+manifestOf(t, tc.applied...), tc.code, tc.phrases...)
		})
	}
}

func TestFitReadsCustomResources(t *testing.T) {
	sample := func(kind string, edits ...string) all { return all{operators.Sample(t, kind, edits...)} }
	quota := apistub.Quota("team", "limits.cpu=4", "limits.cpu=2")
	const service = "rayservices.ray.io"
	liveRay := func(kind string) all {
		cluster := operators.Sample(t, kind)
		live := all{cluster, operatorsPod(cluster, "head", "a", "head", "cpu=1", map[string]string{"ray.io/node-type": "head"})}
		for i, node := range []string{"a", "b", "b"} {
			live = append(live, operatorsPod(cluster, fmt.Sprint("w", i), node, "worker", "cpu=2", map[string]string{"ray.io/node-type": "worker", "ray.io/group": "gpu"}))
		}
		return live
	}
	widget := func(fields string) all {
		return all{operators.Parse(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {`+fields+
			`template: {spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 2}}}]}}}}`)}
	}
	for name, tc := range map[string]struct {
		live, applied all
		code          int
		phrases       []string
	}{
		"a job that fits":         {nil, sample(torch), 0, []string{"(Master) fits: 1 of 1", "(Worker) fits: 3 of 3"}},
		"one worker too many":     {nil, sample(torch, "replicas: 3", "replicas: 4"), 1, []string{"(Worker) does not fit: 3 of 4"}},
		"sets that share a quota": {all{apistub.Quota("team", "requests.cpu=6", "")}, sample(torch), 1, []string{"PyTorchJob train (Worker) would stall with 2 of the 3"}},
		"a misspelt field":        {nil, sample(torch, "requests", "request"), 2, []string{`Master: unknown field "template.spec.containers[0].resources.request"`}},
		"a bad quantity":          {nil, sample(torch, `"2"`, "2 cores"), 2, []string{`Worker: template.spec.containers[0].resources.requests.cpu: "2 cores" is not a quantity`}},
		"a negative request":      {nil, sample(torch, `"2"`, `"-2"`), 2, []string{"Worker: container pytorch: resources.requests[cpu]"}},
		"a live cluster as it is": {liveRay(ray), sample(ray), 0, []string{"3 placed already"}},
		"a live cluster scaled":   {liveRay(ray), sample(ray, " replicas: 3", " replicas: 4"), 1, []string{"3 of 4"}},
		"a live cluster resized":  {liveRay(ray), sample(ray, `"2"`, `"400"`), 1, []string{"0 of 3 updated"}},
		"a group that is renamed": {liveRay(ray), sample(ray, "groupName: gpu", "groupName: big"), 1, []string{"(workers/big) does not fit", "keep their room"}},
		"a service as it is":      {liveRay(service), sample(service), 0, []string{"3 placed already"}},
		"a service's new head":    {liveRay(service), sample(service, "image: app", "image: new"), 1, []string{"(workers/gpu) does not fit: 0 of 3 updated"}},
		"a new database":          {nil, sample(postgres), 0, []string{"2 of 2", "room for 6 more"}},
		"its claims under quota":  {all{apistub.Quota("team", "requests.storage=1Gi", "")}, sample(postgres), 1, []string{"too little requests.storage"}},
		"its anti-affinity":       {nil, sample(postgres, "instances: 2", "instances: 3\n  affinity: {podAntiAffinityType: required}"), 1, []string{"2 of 3", "anti-affinity"}},
		"a resize within quota":   {append(livePostgres(t, "1", "a", "b"), quota), sample(postgres, `cpu: "1"`, "cpu: 2"), 0, []string{"2 of 2 updated"}},
		"a resize beyond quota":   {append(livePostgres(t, "1", "a", "b"), quota), sample(postgres, `cpu: "1"`, "cpu: 3"), 1, []string{"Cluster db would lose 1 of its 2", "would do is 6"}},
		"a machine's limits":      {all{apistub.Quota("team", "limits.cpu=1 limits.memory=8Gi", "")}, sample("virtualmachines.kubevirt.io"), 1, []string{"each new pod 2)", "!must specify"}},
		"any kind with replicas":  {nil, widget("replicas: 5, "), 1, []string{"4 of 5", "no description"}},
		"any kind without":        {nil, widget(""), 2, []string{"may or may not fit", "How many pods it wants is not known"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, smallCluster(t, tc.live...), "fit -f "+manifestOf(t, tc.applied...), tc.code, tc.phrases...)
		})
	}
	t.Run("by name", func(t *testing.T) {
		expect(t, smallCluster(t, livePostgres(t, "1", "a", "b")...), "fit cluster/db --replicas 9", 1, "8 of 9 replicas would run, 2 placed already")
	})
	t.Run("a user's description", func(t *testing.T) {
		described := saved(t, "\ufeffkinds:\r\n- {group: example.com, kind: Widget, resource: widgets, versions: [v1],"+
			` pods: [{replicas: "${object.spec.size}", template: "${object.spec.template}"}]}`)
		expect(t, smallCluster(t), "fit --kinds "+described+" -f "+manifestOf(t, widget("size: 5, ")...), 1, "4 of 5")
		t.Setenv(kindsVariable, saved(t, "kind: Widget"))
		expect(t, smallCluster(t), "fit -f "+manifestOf(t, widget("")...), 2, `file.yaml: `, `unknown field "kind"`)
	})
	t.Run("quota adds up without the nodes", func(t *testing.T) {
		server := smallCluster(t, apistub.Quota("team", "requests.cpu=6", ""))
		server.Forbid("nodes")
		expect(t, server, "fit -f "+manifestOf(t, sample(torch)...), 1, "2 of the 3")
	})
}

func TestWhyExplainsAPodThatAnOperatorCouldNotCreate(t *testing.T) {
	quota := apistub.Quota("team", "limits.cpu=4", "limits.cpu=1")
	expect(t, smallCluster(t, livePostgres(t, "1", "a", "b")...), "why cluster/db", 0, "2 of 2 pods")
	expect(t, smallCluster(t, append(livePostgres(t, "4", "a"), quota)...), "why cluster/db", 1,
		"RefusedByQuota: cluster.postgresql.cnpg.io/db lacks 1 of its 2 pods", "each new pod 4", "would do is 8")
	expect(t, smallCluster(t, append(livePostgres(t, "1", "a"), quota)...), "why cluster/db", 1, "NotCreated", "its operator is waiting")

	finished := operators.Sample(t, torch, "\nspec:", "\nstatus: {conditions: [{type: Succeeded, status: 'True'}]}\nspec:")
	expect(t, smallCluster(t, finished), "why pytorchjob/train", 0)

	jobSet := operators.Sample(t, "jobsets.jobset.x-k8s.io", "replicas: 2", "dependsOn: [{name: driver, status: Complete}]")
	driver := operatorsPod(jobSet, "driver", "a", "driver", "cpu=1", map[string]string{"jobset.sigs.k8s.io/replicatedjob-name": "driver"})
	expect(t, smallCluster(t, jobSet, driver), "why jobset/train", 0)

	// Neither kind has a description, and no pod is left to lead from one to the other.
	kafka := operators.Parse(t, `{apiVersion: kafka.strimzi.io/v1, kind: Kafka, metadata: {name: events}, spec: {}}`)
	podSet := operators.Parse(t, `{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, metadata: {name: brokers},
		spec: {pods: [{kind: Pod, spec: {containers: [{name: kafka, image: kafka, resources: {limits: {cpu: 8}}}]}}]},
		status: {conditions: [{type: Error, status: "True", message: no pod could be made}]}}`)
	apistub.Own(kafka, podSet)
	expect(t, smallCluster(t, kafka, podSet, quota), "why kafka/events", 1, "RefusedByQuota: strimzipodset.core.strimzi.io/brokers", "no pod could be made")
}

func TestABadManifestPrintsOnlyAFewShortErrors(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [%s]}}\n---\n"
	for name, text := range map[string]string{
		"many documents": strings.Repeat(fmt.Sprintf(pod, "{name: A}"), 500),
		"many fields":    fmt.Sprintf(pod, strings.Repeat("{name: A},", 2000)),
		"a long value":   fmt.Sprintf(pod, "{image: a, name: "+strings.Repeat("é", 100_000)+"}"),
		"no kind":        "{apiVersion: v1, text: " + strings.Repeat("a", 100_000) + "}",
	} {
		if _, stderr, code := run(t, smallCluster(t).Kubeconfig(), "fit", "-f", saved(t, text)); code != ExitError || len(stderr) > 20_000 {
			t.Errorf("%s: exits %d with %d bytes of errors", name, code, len(stderr))
		}
	}
}
