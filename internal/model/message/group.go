package message

import "fmt"

// Member names the member of a pod group that has no node, when so many others would have one.
func Member(name string, placed int) string {
	if placed == 0 {
		return "Member " + name + " has no node."
	}
	return fmt.Sprintf("Member %s has no node beside the %d that would have one.", name, placed)
}
