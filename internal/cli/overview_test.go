package cli

import (
	"errors"
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/operators"
)

func TestTheOverviewListsAnOperatorsObjectThatLacksPods(t *testing.T) {
	const calm = "Nothing needs attention"
	quota := apistub.Quota("team", "limits.cpu=4", "limits.cpu=1")
	refusedWidget := func(running ...string) all {
		object := operators.Parse(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w},
			spec: {replicas: 1, template: {spec: {containers: [{name: app, image: app}]}}}}`)
		object.SetUID("widget")
		live := all{object, &v1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: "refusal"}, Type: v1.EventTypeWarning, Reason: "ReconcileFailed",
			InvolvedObject: v1.ObjectReference{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Name: object.GetName(), UID: object.GetUID()},
			Message:        `pods "w-0" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot != true`,
		}}
		for _, node := range running {
			live = append(live, operatorsPod(object, "w-"+node, node, "app", "cpu=1", nil))
		}
		return live
	}
	justMade := func(cpu string) all {
		live := livePostgres(t, cpu)
		live[0].(*unstructured.Unstructured).SetCreationTimestamp(metav1.Now())
		return append(live, quota)
	}
	var many all
	for i := range 21 {
		db := operators.Sample(t, postgres)
		db.SetName(fmt.Sprint("db-", i))
		many = append(many, db)
	}

	for name, c := range map[string]struct {
		live    all
		phrases []string
	}{
		"it has its pods":               {append(livePostgres(t, "1", "a", "b"), quota), []string{calm}},
		"its operator is silent":        {append(livePostgres(t, "4", "a"), quota), []string{"quota refuses its pods", "why cluster.postgresql.cnpg.io/db"}},
		"nothing is in its way":         {livePostgres(t, "1", "a"), []string{"it lacks 1 pod"}},
		"it has only just been made":    {justMade("1"), []string{calm}},
		"it is refused from the start":  {justMade("4"), []string{"quota refuses its pods"}},
		"it has finished":               {all{operators.Sample(t, torch, "\nspec:", "\nstatus: {conditions: [{type: Succeeded, status: 'True'}]}\nspec:")}, []string{calm}},
		"an Event tells of the refusal": {refusedWidget(), []string{"Pod Security refuses its operator", "why widget.example.com/"}},
		"that refusal is over":          {refusedWidget("a"), []string{calm}},
		"there are too many":            {many, []string{"21 seem to lack pods, and only 20 were examined"}},
	} {
		t.Run(name, func(t *testing.T) { expect(t, smallCluster(t, c.live...), "", 0, c.phrases...) })
	}
	t.Run("its kind cannot be listed", func(t *testing.T) {
		server := smallCluster(t, livePostgres(t, "1", "a")...)
		server.Fail("clusters", apierrors.NewInternalError(errors.New("its conversion webhook is down")))
		expect(t, server, "", 0, "2 nodes", "conversion webhook is down")
	})
}
