//! A browser without script: it keeps a cookie, follows links and sends the forms on a page.

use beacon_relay::{Role, channel::http};
use regex::Regex;
use reqwest::{Method, RequestBuilder, Response, header};

use crate::support::Node;

#[derive(Clone)]
pub struct Visitor {
    http: reqwest::Client,
    pub url: String,
    pub cookie: String,
}

impl Visitor {
    pub fn new(node: &Node) -> Self {
        let http = http::client_builder().tls_certs_only([]).no_proxy().build().unwrap();
        Self { http, url: node.url.clone(), cookie: String::new() }
    }

    pub async fn signed_in(node: &Node) -> Self {
        let mut visitor = Self::new(node);
        let token = node.data_dir.token(Role::Operator).unwrap();
        visitor.keep_cookie(
            &visitor
                .post("sign-in", &[("token", &token), ("name", "Night shift")])
                .send()
                .await
                .unwrap(),
        );
        visitor
    }

    pub fn keep_cookie(&mut self, answer: &Response) {
        let cookie = answer.headers()[header::SET_COOKIE].to_str().unwrap();
        self.cookie = cookie.split(';').next().unwrap().to_owned();
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/{path}", self.url));
        request.header(header::COOKIE, self.cookie.as_bytes()).header(header::ACCEPT, "text/html")
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let form =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = self.request(Method::POST, path).body(form);
        request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
    }

    pub async fn open(&self, path: &str) -> Page {
        let answer = self.get(path).send().await.unwrap();
        let (status, html) = (answer.status(), answer.text().await.unwrap());
        assert_eq!(status, 200, "{path}: {html}");
        Page(html)
    }

    /// Presses the first button with this text, and returns the page that it leads to.
    pub async fn press(&self, page: &Page, label: &str) -> Page {
        let pressed = |form: Page| {
            let mut buttons = form.all("(?s)(<button.*?</button>)").into_iter();
            Some((buttons.find(|button| as_read(button) == label)?, form))
        };
        let forms = page.all(r#"(?s)(<form[^>]*method="post".*?</form>)"#).into_iter().map(Page);
        let found = forms.into_iter().find_map(pressed);
        let (button, form) = found.unwrap_or_else(|| panic!("no button {label:?} in {}", page.0));
        let sent = Page(form.all("(<input[^>]*>)").concat() + &button);
        let (names, values) = (sent.texts(r#"name="([^"]*)""#), sent.texts(r#"value="([^"]*)""#));
        let fields: Vec<_> =
            names.iter().zip(&values).map(|(n, v)| (n.as_str(), v.as_str())).collect();
        let request = self.post(&form.texts(r#"action="([^"]*)""#)[0], &fields);
        let answer = request.header(header::ORIGIN, &self.url).send().await.unwrap();
        assert_eq!(answer.status(), 303, "{label}");
        let next = answer.url().join(answer.headers()[header::LOCATION].to_str().unwrap()).unwrap();
        self.open(&next.as_str()[self.url.len() + 1..]).await
    }
}

pub async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

pub struct Page(pub String);

impl Page {
    /// The first group of each match, as it stands in the HTML.
    pub fn all(&self, pattern: &str) -> Vec<String> {
        Regex::new(pattern).unwrap().captures_iter(&self.0).map(|it| it[1].to_owned()).collect()
    }

    /// The same, as a person reads it.
    pub fn texts(&self, pattern: &str) -> Vec<String> {
        self.all(pattern).iter().map(|html| as_read(html)).collect()
    }

    /// The address of the link with this text.
    pub fn link(&self, text: &str) -> Option<String> {
        self.texts(&format!(r#"href="([^"]*)"[^>]*>{}</a>"#, regex::escape(text))).pop()
    }

    /// The reasons in a list of beacons.
    pub fn reasons(&self) -> Vec<String> {
        self.texts(r#"(?s)class="excerpt"[^>]*>(.*?)</a>"#)
    }

    pub fn words(&self) -> String {
        as_read(&self.0.replace('<', " <")).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Fails unless the page has these phrases, in this order.
    #[track_caller]
    pub fn says(&self, phrases: &[&str]) {
        let words = self.words();
        let mut rest = words.as_str();
        for phrase in phrases {
            let Some((_, after)) = rest.split_once(phrase) else {
                panic!("no {phrase:?} in {words}")
            };
            rest = after;
        }
    }
}

fn as_read(html: &str) -> String {
    let text = Regex::new("<[^>]*>").unwrap().replace_all(html, "").into_owned();
    ['<', '>', '"', '\'', '&']
        .into_iter()
        .fold(text, |text, it| text.replace(&format!("&#{};", it as u32), &it.to_string()))
}
