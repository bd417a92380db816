package notify

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"keelson.dev/keelson/internal/quote"
)

// These keep a message, in characters, below the 4,000 at which Slack splits it.
const (
	maxItem    = 800
	maxMessage = 3000
)

// compose puts a heading over as many lines as fit.
func compose(r Report, lines []string) string {
	text := strings.TrimSpace("Keelson "+clip(r.Cluster, 100)) + ": " + string(r.Outcome)
	if r.Commit != "" {
		text += fmt.Sprintf(" at commit %.12s", r.Commit)
	}
	for i, line := range lines {
		line = clip(line, maxItem)
		if utf8.RuneCountInString(text+line) > maxMessage {
			return text + fmt.Sprintf("\n…and %d more; see `keelson status`.", len(lines)-i)
		}
		text += "\n" + line
	}
	return text
}

func clip(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}

// payload keeps text from commits and hosts as text: it can mention nobody, and make no link or markup.
func payload(message string) []byte {
	message = quote.Printable(message)
	// Slack reads these three even with markup off. Others who take its form also act on a bare @channel.
	escaped := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b").Replace(message)
	// Strings and flags always encode.
	data, _ := json.Marshal(struct {
		Text        string `json:"text"`
		Markup      bool   `json:"mrkdwn"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: escaped})
	return data
}
