package programs

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

const nobody = 65534

// KubeletOwner is the real user and group of a kubelet: the caller's, unless the caller is root.
// As real root a kubelet would change the host's kernel settings.
func KubeletOwner() (uid, gid int) {
	if os.Geteuid() == 0 {
		return nobody, nobody
	}
	return os.Geteuid(), os.Getegid()
}

// KubeletSandbox makes a process the root of a user and mount namespace of its own, and KubeletOwner outside them.
func KubeletSandbox() syscall.SysProcAttr {
	uid, gid := KubeletOwner()
	attributes := syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWUSER,
		Unshareflags: syscall.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{HostID: uid, Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: gid, Size: 1}},
	}
	if os.Geteuid() == 0 {
		attributes.GidMappingsEnableSetgroups = true
		attributes.Credential = &syscall.Credential{} // leaves real root, and its groups
	}
	return attributes
}

// CheckSandbox says what to do if this machine cannot run a kubelet in KubeletSandbox.
var CheckSandbox = sync.OnceValue(func() error {
	cmd, attributes := exec.Command("/bin/sh", "-c", ":"), KubeletSandbox()
	cmd.SysProcAttr = &attributes
	if err := cmd.Run(); err != nil {
		return fmt.Errorf(`the embedded cluster runs each kubelet in a user namespace, and this machine refuses one (%w).
Allow them, as an administrator:
  Ubuntu 23.10 and later:  sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
  older Debian:            sysctl -w kernel.unprivileged_userns_clone=1
  other systems:           sysctl -w user.max_user_namespaces=15000
  in a container:          start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined
or use a Linux virtual machine`, err)
	}
	return nil
})
