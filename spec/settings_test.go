package spec

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func TestTheTableNamesOnlyKeysThatExist(t *testing.T) {
	for component, rows := range settings() {
		for _, row := range rows {
			for _, name := range append(settingNames{row.instead}, row.names...) {
				if _, isFlag := name.flag(); !isFlag && name != "" && !hasKey(configType(component), string(name)) {
					t.Errorf("%s has no key %s", component, name)
				}
			}
		}
	}
}

func hasKey(t reflect.Type, path string) bool {
	for key := range strings.SplitSeq(path, ".") {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		t = configKeys(t)[key]
		if t == nil {
			return false
		}
	}
	return true
}

func TestConfigMinorIsThatOfTheLinkedTypes(t *testing.T) {
	modules, err := os.ReadFile("../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	for _, module := range []string{"kubelet", "kube-proxy", "kube-scheduler"} {
		if !strings.Contains(string(modules), fmt.Sprintf("k8s.io/%s v0.%d.", module, configMinor)) {
			t.Errorf("k8s.io/%s is not at v0.%d; raise configMinor, and class the new settings", module, configMinor)
		}
	}
}

var settingsTable = regexp.MustCompile(`<!-- settings -->\n\n(\|.*\n)+`)

func TestTheManualsTableOfSettingsIsCurrent(t *testing.T) {
	var table strings.Builder
	table.WriteString("<!-- settings -->\n\n| Component | Setting | Rule |\n|---|---|---|\n")
	for _, component := range componentNames() {
		for _, row := range settings()[component] {
			if rule := row.rule(); rule != "" {
				fmt.Fprintf(&table, "| %s | %s | %s |\n", component, row.names.inManual(), rule)
			}
		}
	}
	isCurrent(t, "../docs/cluster-file.md", func(page string) string {
		return settingsTable.ReplaceAllLiteralString(page, table.String())
	})
}

func (list settingNames) inManual() string { return "`" + strings.Join(names(list...), "`, `") + "`" }

// rule is empty for the classes whose errors name the key to use.
func (s setting) rule() string {
	switch s.class {
	case classRestricted:
		return "Refused: " + strings.NewReplacer(`""`, "an empty value", `"`, "`").Replace(s.refused.words) + "."
	case classAdditive:
		return "Adds to the defaults."
	case classExclusive:
		return "Excludes " + s.excludes.inManual() + "."
	case classFixed:
		return "Fixed."
	case classStaged:
		return "Staged: " + s.claim.stages + "."
	default:
		return ""
	}
}
