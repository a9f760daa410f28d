package upstream

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/guard/audit"
)

const secretWord = `(key|token|secret|passw(or)?d|passphrase|credentials?|cookie|authorization|(^|[^a-z])(auth|pass|pwd|pat))`

var (
	namesSecret  = regexp.MustCompile(`(?i)` + secretWord + `($|[^a-z])`)
	endsInSecret = regexp.MustCompile(`(?i)` + secretWord + `$`)
	// A name such as KEY_FILE or AUTH_TYPE is about a secret, and holds none.
	namesDetail = regexp.MustCompile(`(?i)(file|path|dir|host|domain|name|user|email|type|mode|method|provider|scopes?|audience|region|prefix)$`)
	// Such an address is all that it takes to use a service.
	namesSecretURL = regexp.MustCompile(`(?i)(webhook([_-]?url)?|dsn)$`)

	isPath = regexp.MustCompile(`^(~|\.{0,2})/[\pL\d_./@ +-]*$`)
	// A key in base64 can begin with a slash too.
	isBase64 = regexp.MustCompile(`^[A-Za-z0-9+/]{32,}=*$`)
	// isOrdinary matches what could stand in any text: something short, a word or a number.
	isOrdinary = regexp.MustCompile(`^(.{0,7}|[A-Za-z._ -]{0,11}|[0-9.]{0,11})$`)
)

// programSecrets are the secrets among a program's variables and arguments.
type programSecrets struct {
	// distinct ones can be removed wherever they stand.
	distinct []string
	// ordinary ones, such as the password "postgres", are matched only after their names, which are the first group.
	ordinary []*regexp.Regexp
}

func secretsOfProgram(e config.Endpoint) (found programSecrets) {
	for name, value := range e.Env {
		found.addSetting(name, value)
	}
	for i, arg := range e.Args {
		if flag, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(flag, "-") {
			found.addSetting(flag, value)
		} else if i > 0 && strings.HasPrefix(e.Args[i-1], "-") && !strings.HasPrefix(arg, "-") && endsInSecret.MatchString(e.Args[i-1]) {
			found.addSetting(e.Args[i-1], arg)
		} else {
			found.addSetting("", arg)
		}
	}
	return found
}

// addSetting goes by a setting's name, and by the forms of well-known secrets. A value that
// merely looks random is left, since it may be an id that the model needs.
func (p *programSecrets) addSetting(name, value string) {
	for lead, secret := range audit.Secrets(value) {
		p.add(regexp.QuoteMeta(lead)+`["']?`, secret)
	}
	lead := regexp.QuoteMeta(name) + `\W{1,8}`
	switch {
	case strings.Contains(value, "://"):
		if namesSecretURL.MatchString(name) {
			p.add(lead, value)
		}
	case endsInSecret.MatchString(name), namesSecret.MatchString(name) && !namesDetail.MatchString(name) && !isOrdinary.MatchString(value):
		p.add(lead, value)
		if _, credential, ok := strings.Cut(value, " "); ok && !strings.Contains(credential, " ") { // as in "Basic …"
			p.add(lead, credential)
		}
	}
}

func (p *programSecrets) add(lead, value string) {
	switch {
	case len(value) < shortestSecret, strings.EqualFold(value, "false"), isPath.MatchString(value) && !isBase64.MatchString(value):
	case isOrdinary.MatchString(value) && utf8.ValidString(lead+value): // a pattern must be valid
		p.ordinary = append(p.ordinary, regexp.MustCompile("("+lead+")"+regexp.QuoteMeta(value)))
	default:
		p.distinct = append(p.distinct, value)
	}
}
