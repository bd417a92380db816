package chart

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	helm "helm.sh/helm/v4/pkg/chart/v2"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/redact"
)

var (
	// yamlFailure is where Helm's text ends, and the parser's starts, which may quote its input.
	yamlFailure      = regexp.MustCompile(`(?s)(cannot unmarshal yaml document: )?error converting YAML to JSON.*`)
	templatePlace    = regexp.MustCompile(`[-\w./]+/templates/[-\w./]+(:\d+)*`)
	renderingFailure = regexp.MustCompile(
		`^(execution error at|parse error|YAML parse error|template:|[-\w./]+/templates/)`)
	schemaPlace = regexp.MustCompile(`(?m)^\s*- at '(/[^']*)'`)
	chartsWords = regexp.MustCompile(`(?s)^execution error at \([^)]*\): (.+)`)
	secretKey   = regexp.MustCompile(`(?i)pass|secret|token|credential|key$`)
)

func withoutYAMLContent(message string) string {
	return yamlFailure.ReplaceAllStringFunc(message, func(cause string) string {
		return addon.SyntaxError(errors.New(cause)).Error()
	})
}

// renderError words Helm's error, which may quote any value.
func renderError(err error, chart *helm.Chart, options RenderOptions) error {
	message := withoutYAMLContent(strings.TrimSpace(err.Error()))
	if options.Confidential {
		message = placeAlone(message, chart)
	} else {
		message = redact.Values(message, likelySecrets(map[string]any(options.Values), false))
	}
	return fmt.Errorf("the chart does not render: %s; correct the values or the chart",
		strings.Join(strings.Fields(message), " "))
}

// Withhold is for an error of Helm's about a release with encrypted values. It cuts short those of the rendering.
func Withhold(err error, chart *helm.Chart) error {
	message := strings.TrimSpace(err.Error())
	rendering := strings.HasPrefix(message, "values don't meet") || renderingFailure.MatchString(message)
	if !rendering {
		return err
	}
	return renderError(err, chart, RenderOptions{Confidential: true})
}

// placeAlone drops all that could come from a value. Blanking values out is not enough: a template may have encoded
// or cut them.
func placeAlone(message string, chart *helm.Chart) string {
	if words := chartsWords.FindStringSubmatch(message); words != nil && inTemplates(chart, words[1]) {
		return message
	}
	const withheld = " (Helm's message is withheld, since it may quote an encrypted value)"
	if strings.HasPrefix(message, "values don't meet") {
		var places []string
		for _, match := range schemaPlace.FindAllStringSubmatch(message, -1) {
			places = append(places, match[1])
		}
		slices.Sort(places)
		refused := strings.Join(slices.Compact(places), ", ")
		return "values.schema.json refuses " + cmp.Or(refused, "the values") + withheld
	}
	return "it fails in " + cmp.Or(templatePlace.FindString(message), "merging the values") + withheld
}

func inTemplates(chart *helm.Chart, text string) bool {
	for _, file := range chart.Templates {
		if bytes.Contains(file.Data, []byte(text)) {
			return true
		}
	}
	return slices.ContainsFunc(chart.Dependencies(), func(c *helm.Chart) bool { return inTemplates(c, text) })
}

// likelySecrets lists the plain values whose keys, or those above them, are named like a password.
func likelySecrets(tree any, secret bool) (found []string) {
	switch tree := tree.(type) {
	case string:
		if secret {
			found = append(found, tree)
		}
	case []any:
		for _, item := range tree {
			found = append(found, likelySecrets(item, secret)...)
		}
	case map[string]any:
		for key, value := range tree {
			found = append(found, likelySecrets(value, secret || secretKey.MatchString(key))...)
		}
	}
	return found
}
