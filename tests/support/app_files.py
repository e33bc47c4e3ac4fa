"""A small file of each format in which apps keep their messages, and of WebVTT."""

ANDROID = r"""<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE resources [<!ENTITY app "Shop">]>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <!-- The start page -->
    <string name="title">Don\'t   wait &amp;
        see</string>
    <string name="brand" translatable="false">Shop</string>
    <color name="accent">#ff0000</color>
    <string name="greeting">Hello <xliff:g id="name">%s</xliff:g>, open <b>the cart</b></string>
    <string name="spaced">"  two  spaces "</string>
    <string name="terms"><![CDATA[Read <a href=\"/t\">the terms</a>]]></string>
    <string name="about">About &app;\nnow \uD83D\uDE00</string>
    <plurals name="dogs">
        <item quantity="one">%d dog</item>
        <item quantity="other">%d dogs</item>
    </plurals>
    <string-array name="food">
        <item>Bread</item>
        <item>@string/title</item>
    </string-array>
</resources>
"""

STRINGS = r"""/* The start page */
"title" = "A \"small\" shop"; // short
greeting /* who */ = "Hello %@,\nwelcome";
"Sign in";
"files" = "Found %#@files@ here";
"""

PROPERTIES = r"""# The start page
title = A small \
    shop
greeting:Don''t go, {0}
! caf\u00e9
menu\ item Caf\u00e9 \uD83D\uDE00
empty=
"""

YAML = """# The start page
en:
  title: A small shop  # short
  greeting: "Hello %{name}"
  quoted: &shared 'It''s here'
  again: *shared
  count: 3
  order: [:day, :month]
  days: [Monday, Tuesday]
  dogs:
    one: one dog
    other: "%{count} dogs"
  terms: |
    First line
    second line
  about: >-
    A folded
    text
"""

JSON = """{
  "title": "A small shop",
  "cart": {
    "empty": "No items",
    "steps": ["Choose", "Pay"]
  }
}
"""

QT = """<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE TS>
<TS version="2.1">
<context>
    <name>Cart</name>
    <message>
        <location filename="cart.cpp" line="3"/>
        <source>Open %1 &amp; close</source>
        <comment>menu</comment>
        <translation type="unfinished"></translation>
    </message>
    <message>
        <source>Done</source>
        <translation>Fertig</translation>
    </message>
    <message numerus="yes">
        <source>%n file(s)</source>
        <translation type="unfinished">
            <numerusform></numerusform>
        </translation>
    </message>
    <message>
        <source>Old</source>
        <translation type="vanished"></translation>
    </message>
</context>
</TS>
"""

XCSTRINGS = """{
  "sourceLanguage" : "en",
  "strings" : {
    "%lld dogs" : {
      "localizations" : {
        "en" : {
          "variations" : {
            "plural" : {
              "one" : {
                "stringUnit" : {
                  "state" : "translated",
                  "value" : "A dog"
                }
              },
              "other" : {
                "stringUnit" : {
                  "state" : "new",
                  "value" : "Some dogs"
                }
              }
            }
          }
        }
      }
    },
    "Brand" : {
      "shouldTranslate" : false
    },
    "Done" : {
      "localizations" : {
        "de" : {
          "stringUnit" : {
            "state" : "translated",
            "value" : "Fertig"
          }
        }
      }
    },
    "Hello %@" : {

    }
  },
  "version" : "1.0"
}"""

VTT = """WEBVTT
Language: en

NOTE a note

STYLE
::cue { color: red }

intro
00:01.000 --> 00:02.500 line:0
<v Ann>The small dog sleeps
in <c.green>the house</c>.

00:03.000 --> 00:04.000
Bread &amp; <00:03.500>water
"""

KEYED = {
    "a.xml": ANDROID,
    "a.strings": STRINGS,
    "a.properties": PROPERTIES,
    "a.yml": YAML,
    "a.json": JSON,
}
