package integration

import (
	"fmt"
	"testing"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

func TestCLIExplainsAResizeThatIsPutOff(t *testing.T) {
	u := newCLIUser(t)
	node := u.Node(cluster.NodeOptions{})
	other := u.Resident("other", node, objects.Burstable("cpu=10"))
	db := u.Resident("db", node, objects.Burstable("cpu=2"))
	u.waitReady("", 2)
	u.Kubectl("patch", "pod/db", "--subresource=resize", "-p",
		`{"spec":{"containers":[{"name":"`+db.Spec.Containers[0].Name+`","resources":{"requests":{"cpu":"9"}}}]}}`)
	u.finding("db", answer.ResizeStuck, 1)
	u.says(1, "why db", "9 cpu in place of 2", "must wait until "+node.Name+" has the room")
	u.says(0, "nodes "+node.Name, "cpu 16 12 4", "db waits for a resize", "schedulers count 7 cpu more")

	u.Delete(other)
	u.Eventually("the resize to be made", func() error {
		if why := cliAnswer[answer.Why](u, "why", "db"); !why.Healthy {
			return fmt.Errorf("why finds %+v", why.Findings)
		}
		return nil
	})
}
