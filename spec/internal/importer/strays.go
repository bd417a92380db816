package importer

import (
	"regexp"
	"slices"
	"strings"

	"keelson.dev/keelson/spec/internal/source"
)

var hostListKey = regexp.MustCompile(`(?i)^(node|worker|master|etcd|host|machine|control-?plane|load-?balancer?)s?$`)

// refuseStrays keeps an import from succeeding without a machine that the file names: under a misspelt or repeated
// key, at the wrong depth, or in the entry before it for want of a dash. It goes by what the text has, and not by
// what the converter read.
func (c *cluster) refuseStrays(file *source.File, lists string) {
	for _, entry := range file.Entries("ip", "address", "ansible_host") {
		if !c.addresses[entry.Text] && describesMachine(entry) {
			file.Faults = append(file.Faults, source.Remark{
				Line: entry.Line, Key: entry.Top, Message: "this machine would be left out",
				Remedy: "give it an entry of its own under " + lists + ", or delete it; " +
					"check the spelling, the indentation, the dash, and that no key is repeated",
			})
		}
	}
	if len(file.Faults) > 0 {
		return
	}
	for _, value := range file.Unread() {
		if hostListKey.MatchString(value.Key()) && !value.IsMap() {
			value.Refuse("these machines would be left out", "list them under "+lists+", or delete this key")
		}
	}
}

func describesMachine(entry source.Entry) bool {
	// Keys that start so only hold anchors.
	if entry.Text == "" || strings.HasPrefix(entry.Top, "x-") ||
		slices.Contains([]string{"labels", "extra_args", "extra-args", "options"}, entry.Parent) {
		return false
	}
	if slices.Contains([]string{"ssh", "openSSH", "winrm"}, entry.Parent) || entry.Key == "ansible_host" {
		return true
	}
	return entry.InList || hostListKey.MatchString(entry.Parent) || slices.ContainsFunc(entry.Beside,
		func(key string) bool { return key == "role" || key == "name" || key == "arch" })
}
