package drive

import (
	"io"
	"net/http"
	"strconv"
	"strings"
)

// Metrics reads those of a loop, each summed over its labels.
func (c *Cluster) Metrics(address string) (map[string]float64, error) {
	request, err := http.NewRequestWithContext(c.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	c.Must(err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	metrics := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if value, err := strconv.ParseFloat(fields[len(fields)-1], 64); err == nil && fields[0] != "#" {
			name, _, _ := strings.Cut(fields[0], "{")
			metrics[name] += value
		}
	}
	return metrics, err
}
