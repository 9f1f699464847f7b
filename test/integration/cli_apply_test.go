package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/multus"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func (u cliUser) written(documents ...string) string {
	path, err := u.Cluster.WriteFile("manifest.yaml", []byte(strings.Join(documents, "\n---\n")))
	u.Must(err)
	return path
}

// snapshot returns the flag that reads a new one.
func (u cliUser) snapshot() string {
	path := filepath.Join(u.T.TempDir(), "cluster.json")
	u.says(0, "snapshot "+path)
	return " --snapshot=" + path
}

func TestCLIFitAgreesWithKubectlApply(t *testing.T) {
	u := newCLIUser(t)
	u.Node(cluster.NodeOptions{})
	onOwnNode := fmt.Sprintf("nodeSelector: {%s: %s}, ", harness.NodeLabel, u.Namespace)
	workload := func(kind, name, label, spec, container string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %s}},
  template: {metadata: {labels: {app: %[3]s}}, spec: {%s containers: [{name: app, image: app, %s}]}}}}`, kind, name, label, onOwnNode+spec, container)
	}
	service := func(name, spec string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {ports: [{port: 80}], %s}}`, name, spec)
	}
	namespace := func(name, level string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: %s}}}`, name, level)
	}
	job := func(argument string) string {
		return `{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {` + onOwnNode +
			`restartPolicy: Never, containers: [{name: a, image: a, args: [` + argument + `]}]}}}}`
	}
	db := func(size string) string {
		return strings.Replace(workload("StatefulSet", "db", "db", "", ""), "selector:", "replicas: 0, volumeClaimTemplates: [{metadata: {name: data}, "+
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "+size+"}}}}], selector:", 1)
	}
	claim := func(name string) string {
		return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}`
	}
	web := workload("Deployment", "web", "web", "", "readinessProbe: {httpGet: {port: 80}}")
	privileged := workload("Deployment", "root", "root", "", "securityContext: {privileged: true}")
	urgent := workload("Deployment", "urgent", "urgent", "priorityClassName: "+u.Namespace+",", "")
	widget := `{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: i}}`
	const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: issuers.cert-manager.io}, spec: {group: cert-manager.io,
  scope: Namespaced, names: {kind: Issuer, plural: issuers}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

	quota := objects.Quota("team", "services=2 services.nodeports=0 requests.storage=3Gi")
	u.Create(quota)
	u.Kubectl("apply", "-f", u.written(namespace(u.Namespace, "baseline"), web, service("old", ""), job("a"), db("1Gi")))
	u.waitUsed(quota, v1.ResourceServices, "1")
	saved := u.snapshot()

	for _, tc := range []struct {
		documents []string
		code      int
		phrase    string
	}{
		{[]string{web, service("old", ""), service("new", ""), job("a"), db("1Gi")}, 0, "fits"},
		{[]string{workload("Deployment", "web", "web", "", "readinessProbe: {exec: {command: [a]}}")}, 0, "updated replica"},
		{[]string{privileged}, 1, "violates PodSecurity"},
		{[]string{namespace(u.Namespace, "privileged"), privileged}, 0, "fits"},
		{[]string{namespace(u.Namespace, "restricted"), workload("Deployment", "new", "new", "", "")}, 1, "violates PodSecurity"},
		{[]string{web, service("a", ""), service("b", "")}, 1, "service/b in " + u.Namespace + ": exceeded quota team"},
		{[]string{service("old", "type: NodePort")}, 1, "services.nodeports"},
		{[]string{web, claim("a"), claim("b")}, 1, "persistentvolumeclaim/b"},
		{[]string{web, service("a", ""), service("b", ""), `{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {services: 3}}}`}, 0, "fits"},
		{[]string{web, service("a", ""), `{apiVersion: v1, kind: ResourceQuota, metadata: {name: more}, spec: {hard: {count/services: 1}}}`}, 1, "exceeded quota more"},
		{[]string{workload("Deployment", "web", "other", "", "")}, 1, "field is immutable"},
		{[]string{job("b")}, 1, "spec.template: field is immutable"},
		{[]string{db("2Gi")}, 1, "spec.volumeClaimTemplates: field is immutable"},
		{[]string{urgent}, 1, "PriorityClass"},
		{[]string{`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: ` + u.Namespace + `}, value: 1}`, urgent}, 0, "No dry run"},
		{[]string{`{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}`, workload("Deployment", "new", "new", "serviceAccountName: own,", "")}, 0, "fits"},
		{[]string{web, widget}, 1, "has no kind Issuer"},
		{[]string{web, definition, widget}, 0, "the files define the kind"},
	} {
		file := u.written(tc.documents...)
		u.says(tc.code, "fit -f "+file, tc.phrase)
		u.says(tc.code, "fit -f "+file+saved, tc.phrase, "No dry run")
	}
	elsewhere := " -n " + u.Namespace + "-new"
	for _, from := range []string{elsewhere, elsewhere + saved} {
		u.says(1, "fit -f "+u.written(web)+from, "Refused", "namespace")
		u.says(0, "fit -f "+u.written(namespace(u.Namespace+"-new", "baseline"), web, service("a", ""))+from, "No dry run")
		u.says(1, "fit -f "+u.written(namespace(u.Namespace+"-new", "baseline"), privileged)+from, "violates PodSecurity")
	}
	if said := u.says(1, "fit -f "+u.written(`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2}, typo: 1}`), "typo"); strings.Contains(said, "hunter2") {
		t.Error("a refusal quotes a Secret")
	}
	cliExpect(u, "whether all was put to a dry run", cliAnswer[answer.Fit](u, "fit", "-f", u.written(web, service("a", ""))).DryRun.Done, true)
	u.waitUsed(quota, v1.ResourceServices, "1")

	// Someone who may only read gets the same verdicts, and is told what they lack.
	u.Kubectl("create", "serviceaccount", "reader")
	u.Kubectl("create", "clusterrole", u.Namespace, "--verb=get,list", "--resource=*.*")
	u.Kubectl("create", "clusterrolebinding", u.Namespace, "--clusterrole="+u.Namespace, "--serviceaccount="+u.Namespace+":reader")
	reader := u
	var err error
	reader.kubeconfig, err = u.Cluster.ServiceAccountKubeconfig(u.Ctx, u.Namespace, "reader", "")
	u.Must(err)
	reader.awaitRights("fit", "deployment/web")
	reader.says(0, "fit -f "+u.written(web, service("a", "")), "as you lack the rights")
	reader.says(1, "fit -f "+u.written(privileged), "violates PodSecurity")
}

func TestCLISnapshotGivesTheLiveAnswers(t *testing.T) {
	t.Parallel()
	// The answers name every node, so no other test's may come or go between the snapshot and the live command.
	e := harness.Own(t, cluster.Options{})
	e.Must(e.Cluster.InstallFactsCRD(e.Ctx))
	e.Scheduler(cluster.SchedulerOptions{Args: cluster.LongLease()})
	u := adminOf(e)
	node := u.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode})
	u.Agent(node, cluster.AgentOptions{})
	spec := func(password string) v1.PodSpec {
		spec := u.Spec(objects.Guaranteed("cpu=1"))
		spec.Containers[0].Env = []v1.EnvVar{{Name: "PASSWORD", Value: password}}
		return spec
	}
	workloads := func(password string) []runtime.Object {
		return []runtime.Object{objects.StatefulSet("db", 1, spec(password)), objects.DaemonSet("logs", spec(password)), objects.Deployment("web", 1, spec(password))}
	}
	quota := objects.Quota("team", "requests.cpu=16")
	u.Create(quota, objects.StatefulSet("db", 1, spec("hunter2")), objects.DaemonSet("logs", spec("hunter2")), objects.Deployment("web", 1, spec("hunter2")),
		objects.Deployment("over", 1, u.Spec(objects.Guaranteed("cpu=17"))), objects.Pod("wide", u.Spec(objects.Guaranteed("cpu=10"))))
	for _, app := range []string{"db", "logs", "web"} {
		u.waitReady(app, 1)
	}
	u.waitUsed(quota, v1.ResourceRequestsCPU, "13")
	u.WaitHeld("wide", 1, "NUMA")
	u.finding("deployment/over", answer.RefusedByQuota, 1)

	// These tell where an answer comes from, how much time has passed, or how often a controller has tried.
	varying := regexp.MustCompile(`(?m) '?--(kubeconfig|context|snapshot)=\S+|\n^No dry run.*\n|\b\d+m?\d*s\b|\b\dm\b|retried-at=\d+|"over-[\w-]+"`)
	commands := []string{"nodes " + node.Name + " --zones --pods", "quota", "why wide", "why deploy/over", "why sts/db", "audit", "clean", "doctor " + node.Name,
		"fit ds/logs", "fit -f " + u.file(workloads("hunter2")...), "fit -f " + u.file(workloads("changed")...)}
	var saved string
	u.Eventually("a snapshot to give the live answers", func() error {
		saved = u.snapshot()
		for _, command := range commands {
			live, _, liveCode := u.run(strings.Fields(command)...)
			got, stderr, code := u.run(strings.Fields(command + saved)...)
			if diff := cmp.Diff(strings.Fields(varying.ReplaceAllString(live, "")), strings.Fields(varying.ReplaceAllString(got, ""))); diff != "" || code != liveCode || live == "" {
				return fmt.Errorf("%s exits %d and not %d, or differs (-live +saved):\n%s%s", command, code, liveCode, diff, stderr)
			}
		}
		return nil
	})
	for password, change := range map[string]answer.Change{"hunter2": answer.Keep, "changed": answer.Update} {
		for _, w := range cliAnswer[answer.Fit](u, "fit", "-f", u.file(workloads(password)...), strings.TrimSpace(saved)).Workloads {
			cliExpect(u, "the change to "+w.Workload.String(), w.Change, change)
		}
	}
	content, err := os.ReadFile(strings.TrimPrefix(saved, " --snapshot="))
	u.Must(err)
	cliExpect(u, "whether the snapshot holds the password", strings.Contains(string(content), "hunter2"), false)

	// A tenant's snapshot has the tenant's namespace, and does not pass for the whole cluster.
	u.Kubectl("create", "serviceaccount", "tenant")
	u.Kubectl("create", "role", "tenant", "--verb=get,list", "--resource=*.*")
	u.Kubectl("create", "rolebinding", "tenant", "--role=tenant", "--serviceaccount="+u.Namespace+":tenant")
	tenant := u
	tenant.kubeconfig, err = u.Cluster.ServiceAccountKubeconfig(u.Ctx, u.Namespace, "tenant", "")
	u.Must(err)
	tenant.awaitRights("quota")
	tenant.finding("deployment/over", answer.RefusedByQuota, 1)
	saved = tenant.snapshot()
	tenant.says(1, "why deployment/over"+saved, "RefusedByQuota")
	tenant.says(2, "fit deployment/web"+saved, "may or may not fit", "nodes across the cluster")
}

func TestCLIFitCountsANetworksDevicesOnce(t *testing.T) {
	u := newCLIUser(t)
	u.Node(cluster.NodeOptions{Devices: []cluster.Devices{cluster.DevicesIn("example.com/vf", 0, 0, 1, 1)}})
	file := u.written(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: network-attachment-definitions.k8s.cni.cncf.io},
  spec: {group: k8s.cni.cncf.io, scope: Namespaced, names: {kind: NetworkAttachmentDefinition, plural: network-attachment-definitions},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		`{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: fast, annotations: {k8s.v1.cni.cncf.io/resourceName: example.com/vf}}}`)
	dpdk := objects.Deployment("dpdk", 3, u.Spec(objects.Guaranteed("cpu=1")))
	dpdk.Spec.Template.Annotations = map[string]string{multus.NetworksAnnotation: "fast, fast"}
	command := "fit -f " + file + " -f " + u.file(dpdk)
	u.says(1, command, "2 of 3 replicas", "Nothing added them in a dry run")

	// This does what the injector would.
	u.Kubectl("apply", "-f", u.written(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {reinvocationPolicy: Never,
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: '["limits", "requests"].map(list, JSONPatch{op: "add", path: "/spec/containers/0/resources/" + list + "/example.com~1vf", value: "2"})'}}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s}}`, u.Namespace)))
	u.Eventually("the policy to act", func() error {
		if stdout, _, _ := u.run(strings.Fields(command)...); strings.Contains(stdout, "Its networks bring") {
			return fmt.Errorf("fit says %s", stdout)
		}
		return nil
	})
	u.says(1, command, "2 of 3 replicas")
}
