package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"

	"github.com/spf13/pflag"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	cliflag "k8s.io/component-base/cli/flag"
)

// LaunchConfig works out what the host's kubelet was started with, as the kubelet does: its --config file, then the
// files of its --config-dir, then its flags. If file is set, it is read in place of --config, and is enough by itself
// where no kubelet's process is visible.
func LaunchConfig(host fs.FS, file string) (*Config, error) {
	args, err := commandLine(host)
	if err != nil && (file == "" || !errors.Is(err, ErrNoProcess)) {
		return nil, err
	}
	configFile, dropIns, err := new(Config).applyFlags(args)
	if err != nil {
		return nil, err
	}
	document := []byte("{}")
	switch {
	case file != "":
		document, err = readDocument(file, func(name string) (fs.File, error) { return os.Open(name) })
	case configFile != "":
		document, err = readHostDocument(host, configFile)
	}
	if err == nil && dropIns != "" {
		document, err = mergeDropIns(host, dropIns, document)
	}
	if err != nil {
		return nil, err
	}
	config := &Config{}
	if err := json.Unmarshal(document, config); err != nil {
		return nil, err
	}
	_, _, err = config.applyFlags(args)
	return config, err
}

// applyFlags overrides c with a kubelet's arguments, and returns its --config and --config-dir.
func (c *Config) applyFlags(args []string) (file, dropIns string, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	var gates map[string]bool
	flags.StringVar(&file, "config", "", "")
	flags.StringVar(&dropIns, "config-dir", "", "")
	flags.StringVar(&c.Address, "address", c.Address, "")
	flags.StringVar(&c.TopologyManagerPolicy, "topology-manager-policy", c.TopologyManagerPolicy, "")
	flags.StringVar(&c.TopologyManagerScope, "topology-manager-scope", c.TopologyManagerScope, "")
	flags.Var(cliflag.NewMapStringString(&c.TopologyManagerPolicyOptions), "topology-manager-policy-options", "")
	flags.StringVar(&c.CPUManagerPolicy, "cpu-manager-policy", c.CPUManagerPolicy, "")
	flags.Var(cliflag.NewMapStringStringNoSplit(&c.CPUManagerPolicyOptions), "cpu-manager-policy-options", "")
	flags.StringVar(&c.MemoryManagerPolicy, "memory-manager-policy", c.MemoryManagerPolicy, "")
	flags.StringSliceVar(&c.AllowedUnsafeSysctls, "allowed-unsafe-sysctls", c.AllowedUnsafeSysctls, "")
	flags.Var(cliflag.NewMapStringBool(&gates), "feature-gates", "")
	if err := flags.Parse(args); err != nil {
		return "", "", fmt.Errorf("the kubelet's command line: %w", err)
	}
	// Feature gates are the one flag that adds to what the files say.
	if c.FeatureGates == nil {
		c.FeatureGates = gates
	}
	maps.Copy(c.FeatureGates, gates)
	return file, dropIns, nil
}

func mergeDropIns(host fs.FS, dir string, document []byte) ([]byte, error) {
	inside, err := onHost(dir)
	if err != nil {
		return nil, err
	}
	err = fs.WalkDir(host, inside, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) != ".conf" {
			return err
		}
		patch, err := readHostDocument(host, "/"+name)
		if err == nil {
			document, err = jsonpatch.MergePatch(document, patch)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the kubelet's --config-dir %s: %w", dir, err)
	}
	return document, nil
}

func readHostDocument(host fs.FS, name string) ([]byte, error) {
	inside, err := onHost(name)
	if err != nil {
		return nil, err
	}
	return readDocument(name, func(string) (fs.File, error) { return host.Open(inside) })
}

func readDocument(name string, open func(string) (fs.File, error)) ([]byte, error) {
	file, err := open(name)
	if err != nil {
		return nil, fmt.Errorf("%s is out of reach: %w", name, err)
	}
	defer file.Close()
	document, err := configDocument(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return document, nil
}

// onHost turns a path of the kubelet's command line into one of an fs.FS.
func onHost(name string) (string, error) {
	if !path.IsAbs(name) {
		return "", fmt.Errorf("%s is relative to the kubelet's working directory, which is unknown", name)
	}
	return strings.TrimPrefix(path.Clean(name), "/"), nil
}
