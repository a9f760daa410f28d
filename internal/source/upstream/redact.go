package upstream

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/api/refusal"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/guard/audit"
	"github.com/toolyard/toolyard/internal/tool"
)

// shortestSecret is the length below which hiding a value would garble ordinary text.
const shortestSecret = 5

// spellings returns credentials as a source may give them back: as they are, in a
// link to the next page, in JSON, or in a quoted Basic header. The longest come first.
func spellings(values ...string) (all []string) {
	for _, value := range values {
		if len(value) < shortestSecret {
			continue
		}
		inQuery := url.QueryEscape(value)
		inJSON := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
		forHTML, _ := json.Marshal(value) // a string always has a JSON form
		all = append(all, value, inQuery, strings.ReplaceAll(inQuery, "+", "%20"), string(forHTML[1:len(forHTML)-1]),
			inJSON, strings.ReplaceAll(inJSON, "/", `\/`), base64.StdEncoding.EncodeToString([]byte(value)))
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(all)
}

func (in *instance) withoutCredentials(text string) string {
	if signer := in.signer.Load(); signer != nil && len(signer.Sent()) >= shortestSecret {
		text = strings.ReplaceAll(text, signer.Sent(), "[redacted]")
	}
	for _, value := range in.credentials {
		text = strings.ReplaceAll(text, value, "[redacted]")
	}
	for _, password := range in.passwords {
		text = password.ReplaceAllString(text, "${1}[redacted]")
	}
	return text
}

// withoutSecrets takes credentials out of any result. A failure also loses whatever else may be secret, since servers quote what they refuse.
func (in *instance) withoutSecrets(result tool.Result) tool.Result {
	clean := in.withoutCredentials
	if result.Status != tool.OK {
		clean = func(text string) string { return in.secrets.Replace(in.withoutCredentials(text)) }
	} else if len(in.credentials)+len(in.passwords) == 0 && in.signer.Load() == nil {
		return result
	}
	for i, part := range result.Content {
		result.Content[i].Text = clean(part.Text)
	}
	if cleaned := clean(string(result.Structured)); cleaned != string(result.Structured) {
		// A secret of digits may have stood within a number.
		if result.Structured = []byte(cleaned); !json.Valid(result.Structured) {
			result.Structured = nil
		}
	}
	return result
}

// redact makes a source's or a library's words fit for logs, status and errors.
func (in *instance) redact(text string) string {
	return excerpt.Valid(audit.Redact(in.secrets.Replace(in.withoutCredentials(text))))
}

// describe words an error for callers. Of a failure of the store, they get only the summary.
func (in *instance) describe(err error) string {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		in.up.log.Warn("a source's credentials cannot be read or saved", "error", err)
		err = refused
	}
	return excerpt.Line(in.redact(err.Error()), maxErrorChars)
}
