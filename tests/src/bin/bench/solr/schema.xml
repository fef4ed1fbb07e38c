<?xml version="1.0" encoding="UTF-8"?>
<!-- BOP's fields, with doc values for hashtags and words so that their facets are fast too. -->
<schema name="posts" version="1.7">
  <fieldType name="string" class="solr.StrField"/>
  <fieldType name="strings" class="solr.StrField" multiValued="true" indexed="false" stored="false"
             useDocValuesAsStored="false"/>
  <fieldType name="date" class="solr.DatePointField"/>
  <fieldType name="point" class="solr.LatLonPointSpatialField"/>
  <fieldType name="grid" class="solr.SpatialRecursivePrefixTreeFieldType" geo="false"
             worldBounds="ENVELOPE(-180, 180, 180, -180)" prefixTree="packedQuad" maxLevels="23"
             distanceUnits="degrees"/>
  <fieldType name="terms" class="solr.TextField" omitNorms="true">
    <analyzer>
      <tokenizer name="whitespace"/>
    </analyzer>
  </fieldType>

  <field name="id" type="string" docValues="false"/>
  <field name="created_at" type="date"/>
  <field name="coord" type="point"/>
  <field name="coord_hm" type="grid" stored="false"/>
  <field name="user_name" type="string"/>
  <field name="lang" type="string"/>
  <field name="text" type="string" indexed="false" docValues="false"/>
  <field name="terms" type="terms" stored="false"/>
  <field name="words" type="strings"/>
  <field name="hashtags" type="strings"/>
  <copyField source="coord" dest="coord_hm"/>
  <uniqueKey>id</uniqueKey>
</schema>
