<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="gatherboard" tests="{{ cases.len() }}" failures="{{ self.count("failure") }}" errors="0">
  <testsuite name="{{ name }}" tests="{{ cases.len() }}" failures="{{ self.count("failure") }}" errors="0" skipped="{{ self.count("skipped") }}">
    {%- for case in cases +%}
    <testcase classname="{{ case.class }}" name="{{ case.name }}">
      {%- if !case.element.is_empty() -%}
      <{{ case.element }} message="{{ case.text }}">{{ case.text }}</{{ case.element }}>
      {%- else if !case.text.is_empty() -%}
      <system-out>{{ case.text }}</system-out>
      {%- endif -%}
    </testcase>
    {%- endfor +%}
  </testsuite>
</testsuites>
