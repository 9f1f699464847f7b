package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func TestGuardMakesItsSecretAgain(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{NoControllers: true, EmulatedVersion: "1.34"})
	guard := e.Guard(cluster.GuardOptions{})
	secret := &v1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: names.Guard}}
	guard.Kill()
	e.Delete(secret)

	// Its right reaches no other name, and no Secret that Kubernetes would fill with another account's token.
	config := rest.CopyConfig(e.Cluster.Config)
	config.Impersonate.UserName = "system:serviceaccount:kube-system:headroom-guard"
	secrets := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets(secret.Namespace)
	for what, wanted := range map[string]*corev1apply.SecretApplyConfiguration{
		"another name": corev1apply.Secret("other", secret.Namespace),
		"a token": corev1apply.Secret(names.Guard, secret.Namespace).WithType(v1.SecretTypeServiceAccountToken).
			WithAnnotations(map[string]string{v1.ServiceAccountNameKey: "headroom-scheduler"}),
	} {
		// The API server takes a moment to put a policy in force.
		e.Eventually("creating "+what+" to be forbidden", func() error {
			if _, err := secrets.Apply(e.Ctx, wanted, metav1.ApplyOptions{FieldManager: "test", DryRun: []string{metav1.DryRunAll}}); !apierrors.IsForbidden(err) {
				return errors.Join(errors.New("it is not"), err)
			}
			return nil
		})
	}

	e.Must(guard.Start(e.Ctx)) // which waits until it judges requests
	e.Get(secret)
	served := string(secret.Data["ca.crt"])

	// While it runs, the API server must go on trusting the certificate that other replicas still serve.
	e.Delete(secret)
	e.Eventually("a new certificate beside the last CA", func() error {
		now, err := e.Cluster.Client.CoreV1().Secrets(metav1.NamespaceSystem).Get(e.Ctx, names.Guard, metav1.GetOptions{})
		if bundle := string(now.Data["ca.crt"]); err == nil && (bundle == served || !strings.Contains(bundle, served)) {
			return errors.New("the bundle does not have both")
		}
		secret = now
		return err
	})
	if secret.Labels[names.ComponentLabel] != "guard" {
		t.Errorf("an uninstall would not find a Secret labelled %v", secret.Labels)
	}
	expectNothingForbidden(e, guard)
}

// The two schedulers have one host name here, as they do on a control-plane node.
func TestGuardTellsTheStockSchedulerFromOursOnOneLease(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{NoControllers: true})
	labelNamespace(e, names.AdoptLabel, "true")
	election := "leaderElection: {resourceName: kube-scheduler, leaseDuration: 5m, renewDeadline: 4m, retryPeriod: 500ms}\n"
	stock := e.StockScheduler(cluster.SchedulerOptions{Config: election, Args: []string{"--leader-elect=true"}})
	holder := func(not string) (identity string) {
		e.Eventually("a new holder", func() error {
			lease := &coordinationv1.Lease{}
			err := e.Cluster.Objects.Get(e.Ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: names.StockSchedulerLease}, lease)
			if identity = ptr.Deref(lease.Spec.HolderIdentity, ""); err == nil && (identity == "" || identity == not) {
				return fmt.Errorf("it is %q", identity)
			}
			return err
		})
		return identity
	}
	staysWithStock := func(when string) {
		e.Consistently(3*time.Second, "no adoption "+when, func() error {
			pod := objects.Pod("probe", objects.Spec())
			if e.Must(e.TryCreate(pod, client.DryRunAll)); pod.Spec.SchedulerName != v1.DefaultSchedulerName {
				return fmt.Errorf("a pod went to %s", pod.Spec.SchedulerName)
			}
			return nil
		})
	}
	first := holder("")
	ours := e.Scheduler(cluster.SchedulerOptions{Admin: true, Config: election + "profiles: [{schedulerName: default-scheduler}, {schedulerName: headroom}]"})
	e.Guard(cluster.GuardOptions{Admin: true, Args: []string{"--scheduler-lease=kube-system/kube-scheduler"}})
	staysWithStock("during the install")

	stock.Stop()
	second := holder(first)
	waitNewPodsGoTo(e, names.Scheduler)

	ours.Stop()
	waitNewPodsGoTo(e, v1.DefaultSchedulerName)
	e.Must(stock.Start(e.Ctx))
	holder(second)
	staysWithStock("during an upgrade")
}
